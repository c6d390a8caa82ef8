import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readConfigFile } from "../../../src/cli/config/config-file.ts";
import { createTempDirectory } from "../../support/cli/launcher.ts";

const YAML = `clusters:
  eu: &eu { url: "https://eu.example.com", region: eu, streamInterval: 4 }
models:
  deepseek:
    stable: 0731
    versions:
      0731: { family: deepseek-v4, clusters: [eu], thinking: true }
      4.10: { family: deepseek-v4.1, clusters: [eu] }
`;

const buildTenantYaml = (line: string) => `${YAML}tenants:\n  acme:\n    ${line}\n`;

function parseConfig(content: string | Buffer) {
  const file = join(createTempDirectory(), "sluice.yaml");
  writeFileSync(file, content);
  return readConfigFile(file);
}

/** Returns the lines of the error message, without the directory prefix. */
const getErrorLines = (text: string | Buffer) =>
  parseConfig(text).then(
    () => [],
    (error) => error.message.replace(/^\S*\/(?=sluice\.yaml)/gm, "").split("\n"),
  );

describe("YAML coercion", () => {
  it.each(["0731", "4.10", "1e3", "0x1F", "true", "2026-07-31"])(
    "parses the unquoted name %s as a string",
    async (name) => {
      const { models } = await parseConfig(YAML.replace(/^ +4\.10.*\n/m, "").replaceAll("0731", name));
      expect(models.deepseek.stable).toBe(name);
      expect(Object.keys(models.deepseek.versions)).toEqual([name]);
    },
  );

  it("parses unquoted names in a list as strings, and keeps numbers and booleans where the schema expects them", async () => {
    const { clusters, models } = await parseConfig(YAML.replace("eu: &eu", "01:").replaceAll("[eu]", "[01]"));
    expect(clusters["01"].streamInterval).toBe(4);
    expect(models.deepseek.versions["0731"]).toMatchObject({ clusters: ["01"], thinking: true });
  });

  it("reads a byte order mark and CRLF", async () => {
    expect(await parseConfig(`\uFEFF${YAML.replaceAll("\n", "\r\n")}`)).toEqual(await parseConfig(YAML));
  });

  it.each([
    ["pin: { deepseek: 4.10 }", { pin: { deepseek: "4.10" } }],
    ['limits: { concurrency: "50", tokensPerMinute: 1_000 }', { limits: { concurrency: 50, tokensPerMinute: 1000 } }],
    ["rawPrompts: yes\n    choosesVersion: Off", { rawPrompts: true, choosesVersion: false }],
    ["regions: eu\n    tools: { deny: rm }", { regions: ["eu"], tools: { deny: ["rm"] } }],
    [`keyHashes: ${"12".repeat(32)}`, { keyHashes: ["12".repeat(32)] }],
    ["cacheNamespace: no", { cacheNamespace: "no" }],
    ["limits:\n    pin:\n    keyHashes:", {}],
    ["# nothing yet", {}],
  ])("accepts a tenant's %s", async (line, expected) => {
    expect((await parseConfig(buildTenantYaml(line))).tenants).toEqual({ acme: expected });
  });

  it("accepts a number with a unit", async () => {
    const { models } = await parseConfig(`${YAML}    price: { input: $0.20, output: 1 }
    canary: { version: 4.10, steps: [5%, 12.5 %], stepSeconds: 90s }`);
    expect(models.deepseek.price).toEqual({ input: 0.2, output: 1 });
    expect(models.deepseek.canary).toEqual({ version: "4.10", steps: [5, 12.5], stepSeconds: 90 });
  });

  it("reads JSON with tabs and a $schema", async () => {
    const config = await parseConfig(YAML);
    expect(await parseConfig(JSON.stringify({ $schema: "sluice.schema.json", ...config }, null, "\t"))).toEqual(config);
  });

  it("lets many tenants share an anchor", async () => {
    const tenants = Array.from({ length: 500 }, (_, index) => `  t${index}: { limits: *plan }\n`).join("");
    const config = await parseConfig(buildTenantYaml("limits: &plan { concurrency: 2 }") + tenants);
    expect(config.tenants.t499).toEqual({ limits: { concurrency: 2 } });
  });

  it("follows anchors and merge keys", async () => {
    const { clusters } = await parseConfig(YAML.replace("models:", "  us: { <<: *eu, region: us }\nmodels:"));
    expect(clusters.us).toEqual({ ...clusters.eu, region: "us" });
  });
});

describe("a config error", () => {
  it.each([
    ["an unknown key", "thinking:", "thinkng:", /^sluice\.yaml:7: models\.deepseek\.versions\.0731.*thinkng.*thinking/],
    ["an unknown family", "v4.1", "v9", /^sluice\.yaml:8: models\.deepseek\.versions\.4\.10\.family: .*deepseek-v9/],
    ["a missing key", " region: eu,", "", /^sluice\.yaml:2: clusters\.eu\.region: /],
    ["a wrong type", "Interval: 4", "Interval: four", /^sluice\.yaml:2: clusters\.eu\.streamInterval: .*number/],
    ["a repeated key", "4.10:", "0731:", /^sluice\.yaml:8: .*unique/],
    ["a tab", "    stable", "\tstable", /^sluice\.yaml:5: Tabs/],
    ["an alias with no anchor", "region: eu", "region: *west", /^sluice\.yaml:2: .*west/],
    ["a no-break space", "    stable", "\u00A0\u00A0stable", /^sluice\.yaml:5: .*no-break space/],
    ["a Markdown fence", "clusters:\n", "```yaml\nclusters:\n", /^sluice\.yaml:1: .*Markdown fence/],
    ["a second document", "models:", "---\nmodels:", /^sluice\.yaml:3: .*second document/],
    ["a misspelled value", "streamInterval: 4", "transport: generat", /^sluice\.yaml:2: .*nearest is "generate"/],
    ["a URL with no scheme", "https://", "", /^sluice\.yaml:2: .*begins with http/],
    ["a URL with a query", ".com", ".com/?a=1", /^sluice\.yaml:2: .*base URL/],
  ])("has a line number and a cause: %s", async (_, original, replacement, expectedError) => {
    expect((await getErrorLines(YAML.replace(original, replacement)))[0]).toMatch(expectedError);
  });

  it("is reported with the other errors, in line order", async () => {
    const errors = await getErrorLines(`maxBodyBytes: -1\n${YAML.replace("https:", "ftp:")}`);
    expect(errors).toEqual([expect.stringMatching(/:1: maxBodyBytes/), expect.stringMatching(/:3: clusters\.eu\.url/)]);
  });

  it("is reported for an empty file", async () => {
    expect(await getErrorLines("")).toEqual([
      "sluice.yaml:1: clusters: is required",
      "sluice.yaml:1: models: is required",
    ]);
  });

  it.each([
    ["utf16le", `\uFEFF${YAML}`, /^sluice\.yaml:1: .*UTF-16/],
    ["latin1", YAML.replace("models:", "# Zürich\nmodels:"), /^sluice\.yaml:3: .*not UTF-8/],
  ] as const)("names the encoding %s", async (encoding, text, expectedError) => {
    expect(await getErrorLines(Buffer.from(text, encoding))).toEqual([expect.stringMatching(expectedError)]);
  });

  it.each([
    ["keyHashes: [sk-secret]", /is a key, where its SHA-256 belongs/],
    ["keyHashes: sk-secret", /is a key, where its SHA-256 belongs/],
    ["keyHashes: [secret]", /64 hex digits/],
    ["keyHashes: { sk-secret }", /a list/],
    ["keyHashes: [] sk-secret", /^sluice\.yaml:11: /],
    ["key: sk-secret", /the nearest is "keyHashes"/],
  ])("never echoes the API key in %s", async (line, expectedError) => {
    const errors = (await getErrorLines(buildTenantYaml(line))).join("\n");
    expect(errors).toMatch(expectedError);
    expect(errors).not.toContain("secret");
  });

  it.each([
    ["regions:", "regions: is empty"],
    ["models:", "models: is empty"],
    ["limits: { monthlyUsd: }", "monthlyUsd: is empty"],
    ["limits: { concurrency: 1.000 }", "plain digits"],
    ["limits: { concurrency: 1,000 }", "a comma ends a value"],
    ["limits: { concurrency: 5% }", "plain digits"],
    ["limits: { concurrency: 2.5 }", "an integer"],
    ["limits: { concurrency:5 }", "a space after its colon"],
    ["tools:\n      deny: rm, dd", "a list, such as"],
    ["rawPrompts: maybe", "true or false"],
    ["maxEffort: High", 'the nearest is "high"'],
    ["max_effort: high", 'the nearest is "maxEffort"'],
    ["regions: [eu-west]", 'the nearest is "eu"'],
    ["pin: { deepseek: 4.1 }", 'the nearest is "4.10"'],
  ])("is reported for an ambiguous value: %s", async (line, cause) => {
    expect(await getErrorLines(buildTenantYaml(line))).toEqual([expect.stringContaining(cause)]);
  });

  it("is only counted after the first 100", async () => {
    const tenants = Array.from({ length: 150 }, (_, index) => `  t${index}: { models: [gone] }\n`).join("");
    expect((await getErrorLines(`${YAML}tenants:\n${tenants}`)).slice(100)).toEqual(["and 50 more"]);
  });
});
