import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse as parseEnv } from "dotenv";
import { expect, it } from "vitest";
import { readConfigFile } from "../../../src/cli/config/config-file.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { hashKey } from "../../../src/tenants/keys.ts";
import { modifyResponse, respondNotFound, startFakeCluster } from "../../support/cli/fake-cluster.ts";
import { createTempDirectory, spawnCli } from "../../support/cli/launcher.ts";

// Declares the package as a dependency, so that none of these tests builds it.
const MANIFEST = '{ "dependencies": { "sluice-gateway": "file:sluice.tgz" } }';

async function runInit(args: string[], { files = {}, env = {} } = {}) {
  const directory = createTempDirectory({ "package.json": MANIFEST, ...files });
  const { code, output } = await spawnCli(["init", directory, ...args], { env }).exit;
  const readFile = (name: string) => readFileSync(join(directory, name), "utf8");
  return { directory, code, output, readFile, readConfig: () => readConfigFile(join(directory, "sluice.yaml")) };
}

const startCluster = (family: string, model_type: string, model_path: string, apiKey?: string) =>
  startFakeCluster({ family, apiKey }, { "/model_info": modifyResponse(() => ({ model_type, model_path })) });

it("makes two checkpoints a stable version and a canary, and an unrelated family a separate model", async () => {
  const clusters = await Promise.all([
    startCluster("deepseek-v4", "deepseek_v4", "/models/old"),
    startCluster("deepseek-v4", "deepseek_v4", "/models/old/"),
    startCluster("deepseek-v4.1", "deepseek_v41", "/models/new"),
    startCluster("kimi-k3", "kimi_k3", "/models/kimi"),
  ]);
  const [a, b, c, d] = clusters.map(({ url }) => url);
  const addresses = [`eu=${a}/v1/`, `no=${b}`, `eu=${c?.replace("http://", "")}`, `us, "west"=${d}`];
  const { code, output, readConfig, readFile, directory } = await runInit([
    "--cluster",
    ...addresses,
    "--model",
    "0731",
    "--json",
  ]);
  expect(code).toBe(0);
  expect(await readConfig()).toEqual({
    clusters: {
      "eu-1": { url: a, region: "eu" },
      "no-1": { url: b, region: "no" },
      "eu-2": { url: c, region: "eu" },
      'us, "west"-1': { url: d, region: 'us, "west"' },
    },
    models: {
      "0731": {
        stable: "v1",
        versions: {
          v1: { family: "deepseek-v4", clusters: ["eu-1", "no-1"] },
          v2: { family: "deepseek-v4.1", clusters: ["eu-2"] },
        },
        canary: { version: "v2", steps: [5, 25, 50], stepSeconds: 600, promote: "manual" },
      },
      "kimi-k3": { stable: "v1", versions: { v1: { family: "kimi-k3", clusters: ['us, "west"-1'] } } },
    },
    tenants: { first: { keyHashes: [hashKey(JSON.parse(output).tenant.key)] } },
  });
  expect(readFile("sluice.yaml")).toMatch(/^# yaml-language-server: \$schema=.*sluice\.schema\.json\n/);
  expect(readFile(".env")).toMatch(/^SLUICE_ADMIN_KEY=[0-9a-f]{64}\n$/);
  expect(statSync(join(directory, ".env")).mode & 0o777).toBe(0o600);
  expect(readFile("package.json")).toBe(MANIFEST);
});

it("appends to an existing .env and .gitignore, and writes the cluster's key only to .env", async () => {
  const key = "it's #secret";
  const { url } = await startCluster("deepseek-v4", "deepseek_v4", "/models/a", key);
  const files = { ".env": "SLUICE_ADMIN_KEY=deployed", ".gitignore": "notes\r\n.env\r\n" };
  const { output, readFile } = await runInit(["--cluster", `eu=${url}`], {
    files,
    env: { SLUICE_CLUSTER_KEY_EU_1: key },
  });
  expect(parseEnv(readFile(".env"))).toEqual({ SLUICE_ADMIN_KEY: "deployed", SLUICE_CLUSTER_KEY_EU_1: key });
  expect(readFile(".gitignore")).toMatch(/^notes\r\n\.env\r\n\.dev\.vars\n/);
  expect(readFile(".gitignore")).toContain("\nbackup*.jsonl\n");
  expect(readFile("sluice.yaml")).toContain("apiKeyEnv: SLUICE_CLUSTER_KEY_EU_1");
  expect(output + readFile("sluice.yaml")).not.toContain("#secret");
  expect(output).toContain("Next steps:");
});

it("replaces a file only with --force", async () => {
  const { url } = await startCluster("deepseek-v4", "deepseek_v4", "/models/a");
  const files = { "sluice.yaml": "mine" };
  const rejected = await runInit(["--cluster", url], { files });
  expect(rejected).toMatchObject({ code: 1, output: expect.stringContaining("already has sluice.yaml") });
  expect(rejected.readFile("sluice.yaml")).toBe("mine");
  expect((await runInit(["--cluster", url, "--force"], { files })).readFile("sluice.yaml")).toContain("clusters:");
});

it("copies a family's template, or says where to put it", async () => {
  const { url } = await startCluster("glm-4.7", "glm4_moe", "/models/glm");
  const withoutTemplate = await runInit(["--cluster", url]);
  expect(withoutTemplate.output).toContain("cp CHECKPOINT/chat_template.jinja templates/glm-4.7-v1.jinja");
  expect(existsSync(join(withoutTemplate.directory, "templates"))).toBe(true);

  const jinja = buildSimulatedVersion("glm-4.7").template?.jinja ?? "";
  const withTemplate = await runInit([
    "--cluster",
    url,
    "--template",
    join(createTempDirectory({ "t.jinja": jinja }), "t.jinja"),
  ]);
  expect((await withTemplate.readConfig()).models["glm-4.7"]?.versions.v1?.template).toEqual({ jinja });
});

it("sets `frames` when the observed mode differs from the one that the cluster reports", async () => {
  const wrongServerInfo = modifyResponse(() => ({ incremental_streaming_output: true }));
  const { url } = await startFakeCluster({ frames: "cumulative" }, { "/server_info": wrongServerInfo });
  const { readConfig, output } = await runInit(["--cluster", url, "--family", "deepseek-v4"]);
  expect((await readConfig()).clusters["default-1"]?.frames).toBe("cumulative");
  expect(output).toContain("--incremental-streaming-output");
});

it("writes nothing, and names the cause, when it cannot determine the config", async () => {
  const [unknownFamily, authenticated, kimi, stopped, other] = await Promise.all([
    startFakeCluster(),
    startFakeCluster({ apiKey: "key" }),
    startCluster("kimi-k3", "kimi_k3", "/models/kimi"),
    startFakeCluster(),
    startFakeCluster(
      {},
      Object.fromEntries(
        ["/v1/models", "/server_info", "/get_server_info", "/model_info", "/get_model_info"].map((path) => [
          path,
          respondNotFound,
        ]),
      ),
    ),
  ]);
  await stopped.close();
  const cases: [string[], string][] = [
    [[], "--cluster URL"],
    [["--cluster", kimi.url, "gateway"], "number 2: expected an http or https URL"],
    [["--cluster", kimi.url, `${kimi.url}/v1`], "the same server"],
    [["--cluster", kimi.url, stopped.url], "connection refused"],
    [["--cluster", other.url], "reports no model"],
    [["--cluster", authenticated.url], "Set SLUICE_CLUSTER_KEY"],
    [["--cluster", unknownFamily.url], "Choose one with --family"],
    [["--cluster", kimi.url, "--family", "deepseek-v4"], "model_type is kimi_k3"],
  ];
  for (const [args, cause] of cases) {
    const { code, output, directory } = await runInit(args);
    expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining(cause) });
    expect(readdirSync(directory)).toEqual(["package.json"]);
  }
});
