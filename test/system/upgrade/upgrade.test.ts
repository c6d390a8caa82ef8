// Opens data that 0.1.0 wrote (see record.ts). If a renamed or restructured stored value fails here, add a migration.
import { cp, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { extract as extractArchive } from "tar";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { migrateAnalyzerState } from "../../../src/rollouts/state-migration.ts";
import { startGateway } from "../../../src/self-host/gateway.ts";
import recording from "./0.1.0/recording.json" with { type: "json" };
import { REASONING, SECRETS, startEnvironment } from "./environment.ts";
import { GatewayClient } from "./gateway-client.ts";
import { FIRST_CONFIG, LAST_CONFIG, readCacheSalts, runScenario, START_TIME } from "./scenario.ts";
import { listStoredNames } from "./stored-names.ts";

const injected = vi.hoisted(() => ({ createPrelude: () => "" }));
vi.mock(import("../../../src/self-host/workerd.ts"), async (importOriginal) => {
  const original = await importOriginal();
  return {
    ...original,
    startWorkerd: ({ bundle, ...options }) =>
      original.startWorkerd({ ...options, bundle: { ...bundle, code: injected.createPrelude() + bundle.code } }),
  };
});

/** Names that 0.1.0 stored and this release does not, with their members. Each needs a tested migration. */
const MIGRATED_NAMES = [
  "Jury/kv/trial.evidence.busy",
  "Jury/kv/trial.evidence.lastTenant",
  "Jury/kv/trial.evidence.repliesUntilAlone",
  ...["canaryDue", "conviction", "isCleared", "races", "tallies", "tenants", "wagers"].map(
    (name) => `Jury/kv/trial.evidence.step.${name}`,
  ),
];
const POLL_OPTIONS = { timeout: 20_000 };

const { keys, conversations, responses } = recording;
const workDirectory = await mkdtemp(join(tmpdir(), "sluice-upgrade-"));
afterAll(() => rm(workDirectory, { recursive: true }));
await extractArchive({ file: join(import.meta.dirname, "0.1.0/data.tar.gz"), cwd: workDirectory });
const recordedState = join(workDirectory, "state");
const recordedExport = await readFile(join(workDirectory, "export.jsonl"), "utf8");

async function startInstance(stateDir: string, config: object, startTime: string) {
  const environment = await startEnvironment();
  injected.createPrelude = () => environment.createPrelude(startTime);
  const gateway = await startGateway({ config, host: "127.0.0.1", port: 0, stateDir, env: SECRETS, log() {} });
  const kill = async () => {
    process.kill(gateway.pid, "SIGKILL");
    await gateway.ended;
    await environment.close();
  };
  return { client: new GatewayClient(gateway.url), environment, kill };
}

/** The e-processes and latency pairs of the canary of `main`, which the admin API shows only in an export. */
function findCanaryEvidence(exportText: string) {
  const analyses = exportText
    .trimEnd()
    .split("\n")
    .flatMap((line) => JSON.parse(line).rows ?? [])
    .filter(({ key }) => key === "trial")
    .map(({ json }) => JSON.parse(json));
  const { evidence } = analyses.find(({ briefing }) => briefing.model === "main");
  const { tests, latencyTests, expectedCanaryCount } = migrateAnalyzerState(evidence, 0).step;
  return { tests, latencyTests, expectedCanaryCount };
}

// The tests of each source share one gateway, and run in order: those that send traffic follow the comparisons.
describe.each(["state directory", "export"])("the %s of 0.1.0", (source) => {
  const isExport = source === "export";
  let instance: Awaited<ReturnType<typeof startInstance>>;
  let client: GatewayClient;
  const stateDirectory = join(workDirectory, isExport ? "imported" : "upgraded");
  const sendPlainChat = (keyName: string) => client.sendChat(keys[keyName], { model: "plain" });
  const readCanary = () => client.callAdmin("GET", "/rollouts/main");

  beforeAll(async () => {
    if (!isExport) await cp(recordedState, stateDirectory, { recursive: true });
    instance = await startInstance(stateDirectory, LAST_CONFIG, recording.stoppedAt);
    instance.environment.webhook.status = 200;
    client = instance.client;
    if (isExport) expect(await client.callAdmin("POST", "/import", recordedExport)).toMatchObject({ done: true });
  });
  afterAll(() => instance?.kill());

  // A response may gain fields, but arrays keep their length and order.
  it.each(Object.keys(responses).filter((path) => path !== "/metrics"))("gives the same GET %s", async (path) => {
    let expected = responses[path];
    // An export omits recent traffic, from which health is derived.
    if (isExport && path === "/clusters") expected = { items: expected.items.map(({ health, ...cluster }) => cluster) };
    expect(await client.callAdmin("GET", path)).toMatchObject(expected);
  });

  it("keeps every metric sample", async () => {
    const samples = responses["/metrics"].split("\n").filter((line) => line && !line.startsWith("#"));
    expect((await client.callAdmin("GET", "/metrics")).split("\n")).toEqual(expect.arrayContaining(samples));
  });

  // An export omits both.
  it.skipIf(isExport)("enforces the stored rate-limit bucket and reservation", async () => {
    for (const keyName of ["rateLimited", "concurrent"])
      expect(await sendPlainChat(keyName), keyName).toMatchObject({ status: 429, errorCode: "rate_limit_exceeded" });
  });

  it("enforces the spent budget", async () => {
    expect(await sendPlainChat("overBudget")).toMatchObject({ status: 429, errorCode: "insufficient_quota" });
  });

  it("authenticates keys, and applies their tenants' policies", async () => {
    const expected = { declared: 200, expiring: 200, revoked: 401, deleted: 401, suspended: 403, restricted: 404 };
    for (const [keyName, status] of Object.entries(expected))
      expect(await sendPlainChat(keyName), keyName).toMatchObject({ status });
    expect(await client.sendChat(keys.restricted, { model: "own" })).toMatchObject({ status: 200, version: "old" });
  });

  it("serves the outcome of each finished rollout", async () => {
    expect(await client.sendChat(keys.acme, { model: "promoted" })).toMatchObject({ status: 200, version: "new" });
    expect(await client.sendChat(keys.acme, { model: "failed" })).toMatchObject({ status: 200, version: "old" });
  });

  it("sends clusters the same cache_salt", async () => {
    expect(await readCacheSalts(client, instance.environment, keys)).toEqual(recording.cacheSalts);
  });

  it("decrypts a reasoning item that a client holds", async () => {
    const input = [
      { role: "user", content: "Where is Paris?" },
      { type: "reasoning", summary: [], encrypted_content: recording.encryptedReasoning },
      { type: "function_call", call_id: "call_1", name: "search", arguments: "{}" },
      { type: "function_call_output", call_id: "call_1", output: "France" },
    ];
    const tools = [{ type: "function", name: "search", parameters: { type: "object" } }];
    const request = { model: "plain", input, tools, reasoning: { effort: "high" } };
    const response = await client.sendRequest(keys.acme, "POST", "/v1/responses", request);
    expect(response.status, await response.text()).toBe(200);
    expect(instance.environment.stable.lastCall.prompt).toContain(REASONING);
  });

  it("delivers the pending webhook events in order", async () => {
    // A gateway that starts empty also sends an event of its own before the import.
    const listStoredEvents = () =>
      instance.environment.webhook.accepted.filter(({ body }) => JSON.parse(body).timestamp < recording.stoppedAt);
    await expect
      .poll(() => listStoredEvents().map(({ body }) => JSON.parse(body).type), POLL_OPTIONS)
      .toEqual(
        ["start", "promote", "start", "start", "promote", "start", "start", "rollback"].map(
          (event) => `rollout.${event}`,
        ),
      );
    expect(listStoredEvents()[0]).toEqual(recording.undeliveredWebhook);
  });

  it("keeps each conversation in its arm, and does not count it twice", async () => {
    for (const { tenant, session, version } of conversations)
      expect(await client.sendChat(keys[tenant], { session })).toMatchObject({ status: 200, version });
    const { timeline, summary } = responses["/rollouts/main"];
    await expect.poll(async () => (await readCanary()).timeline.length, POLL_OPTIONS).toBeGreaterThan(timeline.length);
    for (const arm of ["stable", "canary"])
      expect((await readCanary()).summary[arm].conversations).toBe(summary[arm].conversations);

    const expected = findCanaryEvidence(recordedExport);
    expect(
      Math.min(expected.latencyTests.firstToken.pairCount, expected.latencyTests.decode.pairCount),
    ).toBeGreaterThan(0);
    expect(findCanaryEvidence(await client.readExport())).toEqual(expected);
  });

  it("continues the shadow's analysis", async () => {
    await client.sendChat(keys.initech, { model: "shadowed", session: "after-upgrade" });
    const readCount = async () => (await client.callAdmin("GET", "/rollouts/shadowed")).summary.canary.conversations;
    await expect.poll(readCount, POLL_OPTIONS).toBe(responses["/rollouts/shadowed"].summary.canary.conversations + 1);
  });

  it("rolls the canary back on stored and new faults together", async () => {
    // A fault multiplies an e-value by less than 2, so 6 faults alone cannot reach the first step's threshold of 200.
    const faultless = conversations.filter(({ version, isFaulty }) => version === "new" && !isFaulty);
    const selected = faultless.filter((_, index) => index % 2 === 0).slice(0, 6);
    for (const { tenant, session } of selected) await client.sendChat(keys[tenant], { session, content: "FLAW" });
    await expect.poll(async () => (await readCanary()).state, POLL_OPTIONS).toBe("rolled-back");
    expect((await readCanary()).reason).toMatch(/^empty answer/);
  });

  it("rejects the expiring key after its expiry", async () => {
    await instance.kill();
    instance = await startInstance(stateDirectory, LAST_CONFIG, "2026-01-16T00:00:00Z");
    client = instance.client;
    expect(await sendPlainChat("expiring")).toMatchObject({ status: 401 });
    expect(await sendPlainChat("acme")).toMatchObject({ status: 200 });
  });
});

// A renamed field often reads as undefined with no visible effect, so the tests above cannot detect every rename.
it("stores the same scenario under every class, table, column, key and field name that 0.1.0 used", async () => {
  const stateDirectory = join(workDirectory, "current");
  const { client, environment, kill } = await startInstance(stateDirectory, FIRST_CONFIG, START_TIME);
  await runScenario(client, environment).finally(kill);
  const currentNames = listStoredNames(stateDirectory);
  const missingNames = [...listStoredNames(recordedState)].filter((name) => !currentNames.has(name));
  const outermostNames = missingNames.filter((name) => !missingNames.some((outer) => name.startsWith(`${outer}.`)));
  expect(outermostNames.sort()).toEqual(MIGRATED_NAMES);
});
