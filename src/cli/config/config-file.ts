import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { type ConfigIssue, MAX_LISTED_ISSUES } from "../../config/check.ts";
import { coerceConfig } from "../../config/coerce.ts";
import type { ConfigInput } from "../../config/schema.ts";
import { formatPath } from "../../core/json/format-path.ts";
import { isJsonObject, type JsonObject } from "../../core/json/value.ts";
import { CommandError } from "../errors.ts";
import { findConfigIssues } from "./issues.ts";
import { readTemplateFile } from "./template-file.ts";
import { YamlFile } from "./yaml-file.ts";

/** Reads and validates a YAML config. The error has one line per issue, with its file, line number, path and cause. */
export async function readConfigFile(file: string): Promise<ConfigInput> {
  const bytes = await readFile(file).catch((error: Error) => {
    throw new CommandError(`Cannot read the config file ${file}: ${error.message}`);
  });
  const yaml = new YamlFile(file, bytes);
  const config = coerceConfig(yaml.toValue());
  const templateIssues = await inlineTemplates(config, dirname(file));
  const configIssues = findConfigIssues(config).filter(
    ({ path }) => !templateIssues.some((issue) => issue.path.join() === path.join()),
  );
  const issues = [...templateIssues, ...configIssues];
  const lineIssues = issues.slice(0, MAX_LISTED_ISSUES).map(({ path, message }) => ({
    line: yaml.getLineNumber(path),
    message: `${formatPath(path) || "config"}: ${message}`,
  }));
  yaml.throwIfIssues(lineIssues, issues.length);
  return config as ConfigInput;
}

/** Replaces each `template` path in `config` with the file's contents. Returns an issue for each unreadable file. */
async function inlineTemplates(config: unknown, directory: string): Promise<ConfigIssue[]> {
  const issues: ConfigIssue[] = [];
  for (const [id, model] of getObjectEntries(config, "models")) {
    for (const [name, version] of getObjectEntries(model, "versions")) {
      if (typeof version.template !== "string") continue;
      const file = resolve(directory, version.template);
      try {
        Object.assign(version, { template: await readTemplateFile(file) });
      } catch (error) {
        const path = ["models", id, "versions", name, "template"];
        issues.push({ path, message: `cannot use ${file}: ${(error as Error).message}` });
      }
    }
  }
  return issues;
}

/** Returns the object-valued entries of `parent[key]`, where `parent` is not validated yet. */
function getObjectEntries(parent: unknown, key: string): [string, JsonObject][] {
  const entries = isJsonObject(parent) && isJsonObject(parent[key]) ? Object.entries(parent[key]) : [];
  return entries.filter((entry): entry is [string, JsonObject] => isJsonObject(entry[1]));
}
