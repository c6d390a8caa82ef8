import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { readConfigFile } from "../../../src/cli/config/config-file.ts";
import { mergePatch } from "../../../src/control/merge-patch.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { createTempDirectory } from "../../support/cli/launcher.ts";
import { getCodeBlocks, PAGES } from "./pages.ts";

/** Top-level keys in the YAML of other programs: Prometheus and cloudflared. */
const THIRD_PARTY_YAML = /^(scrape_configs|tunnel|ingress):/m;
const TOKENIZER_CONFIG = JSON.stringify({ chat_template: buildSimulatedVersion("qwen3").template.jinja });

const examples = PAGES.flatMap((page) =>
  getCodeBlocks(page, "yaml").map((text, index) => ({ page, number: index + 1, text })),
);
const schemaValidator = new Validator(JSON.parse(readFileSync("sluice.schema.json", "utf8")));

/** Merges a partial example into the complete config of the reference page. */
function completeExample(text: string) {
  const example = parse(text);
  const isComplete = example.clusters && example.models;
  return isComplete ? text : stringify(mergePatch(parse(getCodeBlocks("docs/configuration.md", "yaml")[0]), example));
}

it.each(examples.filter(({ text }) => !THIRD_PARTY_YAML.test(text)))(
  "example $number of $page loads",
  async ({ text }) => {
    const config = completeExample(text);
    const directory = createTempDirectory({
      "sluice.yaml": config,
      "templates/tokenizer_config.json": TOKENIZER_CONFIG,
    });
    await expect(readConfigFile(join(directory, "sluice.yaml"))).resolves.toHaveProperty("models");
    expect(schemaValidator.validate(parse(config)).errors).toEqual([]);
  },
);
