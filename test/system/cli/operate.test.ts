import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createCliRunner, createTempDirectory, spawnCli } from "../../support/cli/launcher.ts";
import { Client } from "../../support/client.ts";
import { ADMIN_KEY, useGateway } from "../../support/stack.ts";

const family = "deepseek-v4";
const model = "deepseek/v4";
const cluster = await startSimulator({ family });
cluster.script = () => ({ output: "Hello." });
afterAll(() => cluster.close());

const version = { family, clusters: ["eu-1"] };
const config = {
  clusters: { "eu-1": { url: cluster.url, region: "eu" } },
  models: { [model]: { stable: "old", price: { input: 1, output: 2 }, versions: { old: version, new: version } } },
};
const buildConfigFiles = (value: object) => ({ "sluice.yaml": JSON.stringify(value, null, 2) });
const gateway = await useGateway(config);
const runSluice = createCliRunner(gateway.url);
const callAdmin = async (method: string, path: string, body?: object) =>
  (await gateway.admin(method, `/admin${path}`, body)).json();

async function createTenantClient(id: string) {
  await callAdmin("POST", "/tenants", { id });
  return new Client(gateway.url, (await callAdmin("POST", `/tenants/${encodeURIComponent(id)}/keys`, {})).key);
}

/** For responses that a working gateway cannot be made to return. */
async function startMockGateway(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

describe("check and apply", () => {
  it("checks a file offline", async () => {
    const [valid, invalid] = await Promise.all([
      runSluice("check", { files: buildConfigFiles(config) }),
      runSluice("check --json", { files: buildConfigFiles({ ...config, tenant: {} }) }),
    ]);
    expect(valid).toMatchObject({ code: 0, output: "sluice.yaml is valid: 1 cluster, 1 model, 0 tenants.\n" });
    expect(invalid.code).toBe(1);
    expect(invalid.json()).toMatchObject({ ok: false, problems: [expect.stringMatching(/^sluice.yaml:\d+: tenant/)] });
  });

  it("shows each field that differs, and changes nothing without --yes", async () => {
    const clusters = { "eu-1": { ...config.clusters["eu-1"], weight: 3 } };
    const files = buildConfigFiles({ ...config, clusters, tenants: { constructor: {} } });
    const [unconfirmed, dryRun] = await Promise.all([
      runSluice("apply", { files }),
      runSluice("apply --dry-run --yes --json", { files }),
    ]);
    expect(unconfirmed.stdout).toMatch(/^~ clusters.eu-1.weight: 1 → 3\n\+ tenants.constructor\n/);
    expect(unconfirmed).toMatchObject({ code: 1, output: expect.stringContaining("Nothing was changed") });
    expect(dryRun.json().changes).toContainEqual({ path: ["clusters", "eu-1", "weight"], before: 1, after: 3 });
    expect((await callAdmin("GET", "/config")).version).toBe(1);

    expect(await runSluice("apply --yes", { files })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("version 2"),
    });
    expect((await runSluice("apply", { files })).output).toContain("No changes");
  });
});

describe("tenants and keys", () => {
  it("creates, updates, suspends and deletes a tenant and its key", async () => {
    await runSluice(`tenants create acme --rpm 600 --tpm 1,000,000 --models ${model} --regions eu`);
    const [created, updated] = await Promise.all([
      runSluice("keys create acme --name production --expires 90d"),
      runSluice("tenants update acme --monthly-usd 5 --unset rpm,regions --json"),
    ]);
    expect(updated.json().policy.limits).toEqual({ tokensPerMinute: 1_000_000, monthlyUsd: 5 });
    expect(updated.json().policy.regions).toBeUndefined();
    expect((await new Client(gateway.url, created.stdout.trim()).chat({ model })).content).toBe("Hello.");

    const [{ id, expiresAt }] = (await callAdmin("GET", "/tenants/acme/keys")).items;
    expect((Date.parse(expiresAt) - Date.now()) / 86_400_000).toBeCloseTo(90, 1);
    const [suspended, expired, unconfirmed] = await Promise.all([
      runSluice("tenants suspend acme"),
      runSluice(`keys expire acme ${id} now`),
      runSluice("tenants delete acme"),
    ]);
    expect(suspended.stdout).toContain("suspended");
    expect(expired.stdout).toMatch(/production +expired/);
    expect(unconfirmed.code).toBe(1);
    expect((await runSluice(`keys revoke acme ${id} --yes`)).stdout).toContain("revoked");
    expect((await runSluice("tenants delete acme --yes")).code).toBe(0);
    expect((await callAdmin("GET", "/tenants/acme")).error.code).toBe("not-found");
  });

  it("prints no control character and no colour into a pipe", async () => {
    const id = "bell\u0007\u001b[31m\u009b\u202e\n/名";
    await callAdmin("POST", "/tenants", { id });
    const env = { CI: "true" };
    const [list, json] = await Promise.all([
      runSluice("tenants list", { env }),
      runSluice(["tenants", "show", id, "--json"]),
    ]);
    expect(list.stdout).toContain("bell\\u0007\\u001b[31m\\u009b\\u202e\\u000a/名");
    expect(json.json().id).toBe(id);
    expect((list.output + json.output).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  });
});

describe("usage", () => {
  it("sums over every page of tenants", async () => {
    const before = (await callAdmin("GET", "/usage")).requests;
    await Promise.all(
      Array.from({ length: 100 }, (_, index) => callAdmin("POST", "/tenants", { id: `filler-${index}` })),
    );
    for (const id of ["=first", "zz-last"]) await (await createTenantClient(id)).chat({ model });
    const [json, csv, table] = await Promise.all(
      ["--by model --json", "--csv", "--by model"].map((flags) => runSluice(`usage ${flags}`)),
    );
    const requests = before + 2;
    expect(json.json()).toMatchObject({ requests, rows: [{ model, requests }] });
    expect(csv.stdout).toMatch(/^tenant,requests,.*\n'=first,1,.*\nzz-last,1,/s);
    expect(table.stdout).toMatch(new RegExp(`\nTotal +${requests} `));
  });
});

describe("rollout", () => {
  it.each([
    ["rollback", 3, "rolled-back at 0%"],
    ["promote", 0, "promoted at 100%"],
  ])("is watched until its %s, and exits %i", async (command, code, outcome) => {
    const env = { SLUICE_URL: gateway.url, SLUICE_ADMIN_KEY: ADMIN_KEY };
    const watching = spawnCli(["rollout", "start", model, "new", "--steps", "10%,50%", "--watch"], { env });
    await watching.waitForOutput(/(running at 10% +stable 0\/0 with errors \(0.0%–100.0%\) +canary)/);
    expect((await runSluice(`rollout ${command} ${model}`)).stdout).toContain(outcome);
    expect(await watching.exit).toEqual({ code, output: expect.stringContaining(outcome) });
  });

  it("shows both arms", async () => {
    expect((await runSluice(`rollout status ${model}`)).stdout).toMatch(/95% BOUNDS.*\nstable old .*\ncanary new /);
  });
});

describe("clusters", () => {
  it("drains one, and lists its state and health", async () => {
    onTestFinished(() => callAdmin("POST", "/clusters/eu-1/undrain"));
    await runSluice("clusters drain eu-1");
    expect((await runSluice("clusters list")).stdout).toMatch(/\neu-1 +eu +drained .* healthy/);
  });
});

describe("explain", () => {
  it("gives the same result offline and online, and preserves number literals and key order", async () => {
    const tool =
      '{"type": "function", "function": {"name": "f", "parameters": {"properties": {"b": {"default": 1.0}, "1": {}}}}}';
    const input = `\uFEFF{"model": "${model}", "messages": [{"role": "user", "content": "Hi"}], "tools": [${tool}], "tool_choice": "required"}`;
    const command = "explain --json --model-version old";
    const [online, offline, text] = await Promise.all([
      runSluice(command, { input }),
      runSluice(`${command} --config sluice.yaml request.json`, {
        files: { ...buildConfigFiles(config), "request.json": input },
        env: { SLUICE_ADMIN_KEY: "" },
      }),
      runSluice(["explain", "--model", model, "One\n\u001b[2Jtwo"]),
    ]);
    expect(online.json()).toMatchObject({ clusters: [{ id: "eu-1" }], grammar: expect.any(Object) });
    expect(online.json().prompt).toContain('{"b": {"default": 1.0}, "1": {}}');
    expect(offline.json()).toEqual(online.json());
    expect(text.stdout).toMatch(/^Route\n.*eu-1.*\nPrompt\n.*One\n\\u001b\[2Jtwo.*\nGrammar\n/s);
  });
});

describe("export and import", async () => {
  const target = await useGateway(config);

  it("moves a gateway's state, and rejects a truncated or edited file", async () => {
    const { apiKey } = await createTenantClient("moving\u2028house");
    const file = join(createTempDirectory(), "backup.jsonl");
    expect((await runSluice(["export", file])).code).toBe(0);
    expect(statSync(file).mode & 0o777).toBe(0o600);

    const runOnTarget = createCliRunner(target.url);
    const truncated = readFileSync(file, "utf8").replace(/[^\n]+\n$/, "");
    const edited = readFileSync(file, "utf8").replace("moving", "moved");
    const [repeatedExport, truncatedImport, editedImport] = await Promise.all([
      runSluice(["export", file]),
      runOnTarget("import cut --yes", { files: { cut: truncated } }),
      runOnTarget("import edited --yes", { files: { edited } }),
    ]);
    expect(repeatedExport).toMatchObject({ code: 1, output: expect.stringContaining("--force") });
    expect(truncatedImport).toMatchObject({ code: 1, output: expect.stringContaining("incomplete") });
    expect(editedImport).toMatchObject({ code: 1, output: expect.stringContaining("corrupt at record") });

    expect(await runOnTarget(["import", file, "--yes"])).toMatchObject({
      code: 0,
      output: expect.stringContaining("Imported"),
    });
    expect((await new Client(target.url, apiKey).chat({ model })).content).toBe("Hello.");
  });

  it("leaves the existing file unchanged when an export is incomplete", async () => {
    const { url } = await startMockGateway((_request, response) => response.end('{"type": "header"}\n'));
    const directory = createTempDirectory({ backup: "earlier" });
    expect((await createCliRunner(url)(["export", join(directory, "backup"), "--force"])).code).toBe(1);
    expect(readdirSync(directory)).toEqual(["backup"]);
    expect(readFileSync(join(directory, "backup"), "utf8")).toBe("earlier");
  });
});

describe("exit codes", () => {
  it("is 2 for a change that is stored but not yet propagated", async () => {
    const { url } = await startMockGateway((_request, response) =>
      response.writeHead(202).end('{"id": "a", "suspended": true}'),
    );
    const { code, output } = await createCliRunner(url)("tenants suspend a");
    expect({ code, output }).toEqual({ code: 2, output: expect.stringContaining("not yet propagated") });
  });

  it("is 1, with the cause, for an unreachable gateway, a wrong key, or invalid arguments", async () => {
    const { server, url } = await startMockGateway(() => {});
    await once(server.close(), "close");
    const results = await Promise.all([
      createCliRunner(url)("tenants list"),
      runSluice(`tenants list --url ${gateway.url}/v1/`, { env: { SLUICE_ADMIN_KEY: "wrong" } }),
      runSluice("keys list .."),
      runSluice(`rollout start ${model} --version new`),
    ]);
    const causes = [
      `Cannot reach the gateway at ${url}`,
      "rejected the key in SLUICE_ADMIN_KEY",
      "is not a valid name",
      "takes no value",
    ];
    expect(results).toMatchObject(
      causes.map((cause) => ({ code: 1, stdout: "", output: expect.stringContaining(cause) })),
    );
  });
});
