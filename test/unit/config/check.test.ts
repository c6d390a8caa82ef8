import * as fc from "fast-check";
import { expect, it } from "vitest";
import { ConfigError, checkConfig } from "../../../src/config/check.ts";

const FAMILIES = new Map(["deepseek-v4", "kimi-k3"].map((name) => [name, () => undefined]));
const KEY_HASH = "ab".repeat(32);
const VALID_CONFIG = {
  clusters: { eu: { url: "https://eu.example", region: "eu", apiKeyEnv: "EU_KEY" } },
  models: { kimi: { aliases: ["k3"], stable: "a", versions: { a: { family: "kimi-k3", clusters: ["eu"] } } } },
  tenants: { acme: { keyHashes: [KEY_HASH], models: ["kimi"], tools: { deny: [] }, maxEffort: "high" } },
};

type Tree = Record<string, unknown>;

/** Returns a copy of `VALID_CONFIG` with `value` set at `path`. */
function buildConfigWith(path: string, value: unknown) {
  const config: Tree = structuredClone(VALID_CONFIG);
  const keys = path.split(".");
  const parent = keys.slice(0, -1).reduce((node, key) => node[key] as Tree, config);
  parent[keys.at(-1) as string] = value;
  return config;
}

function getIssues(config: unknown) {
  try {
    checkConfig(config, FAMILIES);
    return [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.message.split("\n");
  }
}

const listPaths = (node: unknown): string[] =>
  Object.entries(typeof node === "object" ? (node as Tree) : {}).flatMap(([key, child]) => [
    key,
    ...listPaths(child).map((path) => `${key}.${path}`),
  ]);

it.each([
  "https://eu.example/",
  "https://eu.example/v1",
  "https://eu.example/v1/",
  "HTTPS://EU.example/v1/chat/completions",
])("normalizes the URL %s", (url) => {
  expect(checkConfig(buildConfigWith("clusters.eu.url", url), FAMILIES).clusters.eu?.url).toBe("https://eu.example");
});

it.each([
  ["clusters.eu.url", "https://me:secret@eu.example", "clusters.eu.url: contains a user name or password"],
  ["clusters.eu.url", "https://token@eu.example", "clusters.eu.url: contains a user name or password"],
  ["clusters.eu.url", "eu.example", "clusters.eu.url: expected an http or https URL"],
  ["clusters.eu.region", undefined, "clusters.eu.region: is required"],
  ["clusters.eu.apiKeyEnv", "sk-secret", "not its value"],
  ["models.kimi.stable", "constructor", 'stable: unknown version "constructor"'],
  ["models.kimi.aliases", ["kimi"], 'aliases[0]: "kimi" already names the model'],
  ["models.kimi.versions.a.family", "kimi-3", 'the nearest is "kimi-k3"'],
  ["models.kimi.versions.a.clusters", ["us"], 'clusters[0]: unknown cluster "us"'],
  ["models.kimi.versions.a.efforts", "launch", "only the deepseek-v4 family"],
  ["models.kimi.versions.a.maxTokens", 100, "8192"],
  ["tenants.acme.models", ["kimmi"], 'unknown model "kimmi"'],
  ["tenants.acme.keyHashes", ["sk-secret"], "SHA-256"],
  ["clusters.eu.apiKeyEnv", "SLUICE_ADMIN_KEY", "apiKeyEnv: SLUICE_ADMIN_KEY is the gateway's own key"],
  ["clusters.eu.headersEnv", { "x-key": "SLUICE_LAUNCH_KEY" }, "x-key: SLUICE_LAUNCH_KEY is the gateway's own key"],
  ["tenants.acme.regions", ["ue"], 'regions[0]: unknown region "ue"'],
  ["tenants.acme.pin", { kimi: "b" }, 'pin.kimi: unknown version "b"'],
  ["tenants.acme.pin", { constructor: "a" }, 'unknown model "constructor"'],
  ["tenants.acme.aliases", { fast: "kimmi" }, 'aliases.fast: unknown model "kimmi"'],
  ["tenants.other", { models: [], aliases: { fast: "k3" } }, '"kimi" is not among its models'],
  ["tenants.acme.dedicatedClusters", ["own"], 'unknown cluster "own"'],
  ["tenants.acme.limits", { monthlyUsd: 0 }, 'monthlyUsd: the budget cannot count the model "kimi"'],
  ["defaults", { limits: { monthlyUsd: 5 } }, "tenants.acme: the budget in defaults.limits"],
  ["tenants.rival", { keyHashes: [KEY_HASH.toUpperCase()] }, '"acme" already has this key'],
])("reports an invalid %s", (path, value, expectedMessage) => {
  const issues = getIssues(buildConfigWith(path, value));
  expect(issues).toEqual([expect.stringContaining(expectedMessage)]);
  expect(issues[0]).not.toContain("sk-secret");
});

it("reports the path of a misspelled key and the nearest valid key", () => {
  const knownPaths = [
    "maxBodyBytes",
    "clusters.eu.streamInterval",
    "models.kimi.versions.a.thinking",
    "tenants.acme.tools",
  ];
  const property = fc.property(fc.constantFrom(...knownPaths), fc.stringMatching(/^[a-z]{1,2}$/), (path, typo) => {
    const key = path.split(".").at(-1);
    expect(getIssues(buildConfigWith(path + typo, 1))).toEqual([
      `${path}${typo}: unknown key "${key}${typo}"; the nearest is "${key}"`,
    ]);
  });
  fc.assert(property, { seed: 2 });
});

it("any value at any path causes only issues that have a path, never an exception", () => {
  const property = fc.property(fc.constantFrom(...listPaths(VALID_CONFIG)), fc.jsonValue(), (path, value) => {
    for (const issue of getIssues(buildConfigWith(path, value)))
      expect(issue).toMatch(/^(clusters|models|tenants).*: ./);
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
});

it.each([
  [{ regions: ["eu"] }, true],
  [{ regions: ["us"] }, false],
  [{ regions: ["us"], pin: { kimi: "b" } }, true],
  [{ regions: ["eu"], pin: { kimi: "b" } }, false],
  [{ regions: ["ap"] }, false],
  [{ regions: ["ap"], dedicatedClusters: ["ap"] }, true],
])("checks that the regions of the tenant %j have a cluster for it", (acme, isServed) => {
  const buildCluster = (region: string) => ({ url: "https://gpu.example", region, dedicated: region === "ap" });
  const versions = { a: { family: "kimi-k3", clusters: ["eu", "ap"] }, b: { family: "kimi-k3", clusters: ["us"] } };
  const clusters = { eu: buildCluster("eu"), us: buildCluster("us"), ap: buildCluster("ap") };
  expect(getIssues({ clusters, models: { kimi: { stable: "a", versions } }, tenants: { acme } })).toEqual(
    isServed ? [] : [expect.stringContaining("tenants.acme.regions: none of its models")],
  );
});

it("lists the first 100 issues and counts the rest", () => {
  const tenants = Object.fromEntries(Array.from({ length: 250 }, (_, index) => [`t${index}`, { models: ["gone"] }]));
  expect(getIssues(buildConfigWith("tenants", tenants)).slice(99)).toEqual([
    expect.stringContaining("t99"),
    "and 150 more",
  ]);
});

it.each([
  ["clusters.two", { url: "https://two.example", region: "EU" }, 'clusters.two.region: "EU"', "eu"],
  ["regions", { EU: { latitude: 50, longitude: 8 } }, 'clusters.eu.region: "eu"', "EU"],
])("rejects a region in %s that differs from another only in case", (path, value, issuePrefix, otherRegion) => {
  expect(getIssues(buildConfigWith(path, value))).toEqual([
    `${issuePrefix} differs only in case from the region "${otherRegion}"`,
  ]);
});
