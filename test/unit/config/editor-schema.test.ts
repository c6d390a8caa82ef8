import { readFileSync } from "node:fs";
import { Validator } from "@cfworker/json-schema";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { buildEditorSchema } from "../../../src/cli/config/editor-schema.ts";

const readPublishedSchema = () => JSON.parse(readFileSync("sluice.schema.json", "utf8"));
const isValidYaml = (yaml: string) => new Validator(readPublishedSchema()).validate(parse(yaml)).valid;

const CONFIG_YAML = `clusters:
  eu: { url: "https://eu.example.com/v1", region: eu, transport: generate }
models:
  qwen:
    stable: 0731
    versions:
      0731: { family: qwen3, template: qwen3.jinja, clusters: [eu] }
      4.10: { family: qwen3, template: { jinja: "{{ messages }}" }, clusters: [eu] }
    canary: { version: 4.10 }
tenants:
  acme:
`;

it("is up to date (npm run schema writes it)", () => {
  expect(readPublishedSchema()).toEqual(JSON.parse(JSON.stringify(buildEditorSchema())));
});

it("accepts template paths, unquoted versions and empty blocks", () => {
  expect(isValidYaml(CONFIG_YAML)).toBe(true);
});

it.each([
  ["generate", "generat"],
  ["family: qwen3", "family: qwen"],
  ["transport", "transprot"],
  [" region: eu,", ""],
  ["acme:", "acme: { regions: }"],
])("rejects %s replaced by %j", (original, replacement) => {
  expect(isValidYaml(CONFIG_YAML.replace(original, replacement))).toBe(false);
});

it("describes every key", () => {
  const undescribedKeys: string[] = [];
  JSON.stringify(readPublishedSchema(), (key, value) => {
    if (key === "properties") undescribedKeys.push(...Object.keys(value).filter((name) => !value[name].description));
    return value;
  });
  expect(undescribedKeys).toEqual([]);
});
