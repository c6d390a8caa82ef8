import { afterAll, beforeEach, expect, it } from "vitest";
import { buildSchedulerError, startSimulator } from "../../../src/simulator/simulator.ts";
import { createCliRunner } from "../../support/cli/launcher.ts";
import { useGatewayWithTenants } from "../../support/stack.ts";

const family = "deepseek-v4";
const [stable, canary] = await Promise.all([startSimulator({ family }), startSimulator({ family })]);
const versions = {
  old: { family, clusters: ["stable"], thinking: false },
  new: { family, clusters: ["canary"], thinking: false },
};
const canaryModel = { stable: "old", versions, canary: { version: "new", steps: [50] } };
const { url, admin, log, tenants, restart } = await useGatewayWithTenants(
  {
    clusters: { stable: { url: stable.url, region: "eu" }, canary: { url: canary.url, region: "eu" } },
    models: {
      ...Object.fromEntries(["shared", "sole", "fallback", "commands"].map((id) => [id, canaryModel])),
      mirrored: { stable: "old", versions, shadow: { version: "new", percent: 100 } },
    },
  },
  { affected: {}, pinned: { pin: { sole: "old" } } },
);
const sluice = createCliRunner(url);
afterAll(() => Promise.all([stable.close(), canary.close()]));
beforeEach(() => {
  for (const cluster of [stable, canary]) cluster.script = () => ({ output: "Hello." });
});

let nextSession = 0;
const getJson = async (path: string) => (await admin("GET", `/admin${path}`)).json();

/** Returns the versions that served `count` new conversations. */
async function sendConversations(tenant: keyof typeof tenants, model: string, count: number, body = {}) {
  const served: (string | null)[] = [];
  for (let index = 0; index < count; index++) {
    const headers = { "x-session-id": `session-${nextSession++}` };
    const response = await tenants[tenant].post({ model, ...body }, { headers });
    await response.text();
    served.push(response.headers.get("x-sluice-version"));
  }
  return served;
}

async function getSeries(model: string, name: string) {
  const lines = (await (await admin("GET", "/admin/metrics")).text()).split("\n");
  return lines.filter((line) => line.startsWith(`sluice_${name}`) && line.includes(`model="${model}"`));
}

it("counts a shadow request separately from client traffic", async () => {
  await sendConversations("user", "mirrored", 3);
  await expect
    .poll(() => getSeries("mirrored", "shadow_copies_total"))
    .toEqual(['sluice_shadow_copies_total{model="mirrored",version="new",cluster="canary",result="ok"} 3']);
  expect((await getSeries("mirrored", "")).filter((line) => line.includes('version="new"'))).toHaveLength(1);
});

it("attributes a canary's cluster errors to the canary after a fallback", async () => {
  canary.script = () => buildSchedulerError("Bad grammar");
  expect(new Set(await sendConversations("user", "fallback", 16))).toEqual(new Set(["old"]));
  expect(await getSeries("fallback", "cluster_faults_total")).toEqual([
    expect.stringContaining('version="new",cluster="canary",kind="rejected"'),
  ]);
  expect(await getSeries("fallback", "requests_total")).toEqual([
    expect.stringContaining('version="old",cluster="stable",status="200"} 16'),
  ]);
  await expect
    .poll(() => JSON.parse(log.find((line) => line.includes("canaryAttempt")) ?? "{}"))
    .toMatchObject({
      version: "old",
      cluster: "stable",
      clusterFaults: [{ cluster: "canary", version: "new" }],
      canaryAttempt: { version: "new", cluster: "canary" },
    });
});

it("rolls back for the only tenant that takes part, although a pinned one uses the model", async () => {
  canary.script = () => ({ output: "" });
  await sendConversations("pinned", "sole", 1);
  await sendConversations("user", "sole", 70);
  await expect.poll(() => getJson("/rollouts/sole")).toMatchObject({ state: "rolled-back" });
});

it("rejects a command for another version with 409, and changes nothing", async () => {
  const postCommand = (command: string, body?: object) => admin("POST", `/admin/rollouts/commands/${command}`, body);
  const states = { pause: "paused", resume: "running", promote: "promoted", rollback: "rolled-back", start: "running" };
  for (const [command, state] of Object.entries(states)) {
    const before = await getJson("/rollouts/commands");
    const rejected = await postCommand(command, { version: "other" });
    expect([rejected.status, await rejected.text()]).toEqual([409, expect.stringContaining("expected version")]);
    expect(await getJson("/rollouts/commands")).toEqual(before);
    expect(await (await postCommand(command, { version: "new" })).json()).toMatchObject({ state });
  }
  expect((await postCommand("promote", { verison: "other" })).status).toBe(400);
  expect(await sluice("rollout promote commands other")).toMatchObject({
    code: 1,
    output: expect.stringContaining('not the expected version "other"'),
  });
  expect((await sluice("rollout pause commands new")).stdout).toContain("paused");
});

it("moves one tenant to stable, shows that, and keeps it there after a promotion and a restart", async () => {
  await sendConversations("user", "shared", 1);
  canary.script = () => ({ output: "" });
  await sendConversations("affected", "shared", 80);
  const excludedTenants = [{ tenant: "affected", reason: expect.stringContaining("empty answer") }];
  await expect.poll(() => getJson("/rollouts/shared")).toMatchObject({ state: "running", excludedTenants });
  expect((await getJson("/audit")).items[0]).toMatchObject({
    action: "rollout.exclude",
    actor: "judge",
    detail: { excludedTenants },
  });
  expect((await sluice("rollout status shared")).stdout).toMatch(/moved to stable +affected/);

  canary.script = () => ({ output: "Hello." });
  await restart();
  expect(await sendConversations("affected", "shared", 20)).not.toContain("new");
  expect(await sendConversations("user", "shared", 20)).toContain("new");
  await admin("POST", "/admin/rollouts/shared/promote");
  expect(await sendConversations("affected", "shared", 2)).toEqual(["old", "old"]);
  expect(await sendConversations("user", "shared", 2)).toEqual(["new", "new"]);
});
