// Updates .env and .gitignore. Both may already exist, so they are only appended to.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { appendFile, chmod, readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "dotenv";
import { CommandError } from "../errors.ts";

const GITIGNORE_PATTERNS = [".env", ".dev.vars", ".sluice/", ".wrangler/", "node_modules/", "backup*.jsonl"];

export async function readSecrets(directory: string): Promise<Record<string, string>> {
  return parse(await readFileOrEmpty(join(directory, ".env")));
}

/**
 * Returns the .env lines to append for `required` and an admin key. An existing admin key is kept, because it may
 * already be deployed.
 */
export function buildSecretLines(required: Record<string, string>, existing: Record<string, string>): string[] {
  const adminKey = existing.SLUICE_ADMIN_KEY || randomBytes(32).toString("hex");
  return Object.entries({ SLUICE_ADMIN_KEY: adminKey, ...required })
    .filter(([name, value]) => existing[name] !== value)
    .map(([name, value]) => {
      const quotedForms = ["", "'", '"', "`"].map((quote) => `${name}=${quote}${value}${quote}`);
      // Quote any value with special characters: a shell that sources the file needs quotes where dotenv does not.
      const line = quotedForms.slice(/^[\w.-]+$/.test(value) ? 0 : 1).find((text) => parse(text)[name] === value);
      if (!line) throw new CommandError(`The value of ${name} cannot be written in a .env file.`);
      return line;
    });
}

export async function addSecrets(directory: string, lines: string[]): Promise<string[]> {
  const ignored = (await readFileOrEmpty(join(directory, ".gitignore"))).split(/\r?\n/);
  const additions = { ".gitignore": GITIGNORE_PATTERNS.filter((line) => !ignored.includes(line)), ".env": lines };
  const changed = Object.entries(additions).filter(([, added]) => added.length > 0);
  for (const [name, added] of changed) {
    const path = join(directory, name);
    const separator = /[^\n]$/.test(await readFileOrEmpty(path)) ? "\n" : "";
    await appendFile(path, `${separator}${added.join("\n")}\n`, { mode: name === ".env" ? 0o600 : 0o666 });
  }
  await chmod(join(directory, ".env"), 0o600);
  return changed.map(([name]) => name);
}

async function readFileOrEmpty(path: string): Promise<string> {
  return existsSync(path) ? readFile(path, "utf8") : "";
}
