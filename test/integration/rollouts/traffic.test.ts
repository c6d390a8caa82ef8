import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { buildSchedulerError, QUEUE_FULL, startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { Client, readSseData } from "../../support/client.ts";
import { useGateway } from "../../support/stack.ts";

const [stableCluster, canaryCluster] = await Promise.all(
  ["deepseek-v4", "kimi-k3"].map((family) => startSimulator({ family })),
);
const versions = {
  old: { family: "deepseek-v4", clusters: ["old"] },
  new: { family: "kimi-k3", clusters: ["next"], strict: true, thinking: false },
};
const MODELS = ["split", "grown", "promoted", "failing", "rejecting", "busy", "broken", "abandoned"];
const POLICIES = {
  user: {},
  limited: { limits: { requestsPerMinute: 1000 } },
  european: { regions: ["eu"] },
  pinned: { pin: { split: "old", promoted: "old" } },
  operator: { choosesVersion: true },
};
const keys = Object.fromEntries(Object.keys(POLICIES).map((id) => [id, createKey()]));
const buildConfig = (grownPercent: number) => ({
  clusters: { old: { url: stableCluster.url, region: "eu" }, next: { url: canaryCluster.url, region: "us" } },
  models: {
    ...Object.fromEntries(
      MODELS.map((id) => [
        id,
        { stable: "old", versions, canary: { version: "new", steps: [id === "grown" ? grownPercent : 50] } },
      ]),
    ),
    mirrored: { stable: "old", versions, shadow: { version: "new", percent: 100 } },
    overloaded: { stable: "old", versions, shadow: { version: "new", percent: 100 } },
  },
  tenants: Object.fromEntries(
    Object.entries(POLICIES).map(([id, policy]) => [id, { ...policy, keyHashes: [keys[id].hash] }]),
  ),
});
const { url, admin, log } = await useGateway(buildConfig(20));
afterAll(() => Promise.all([stableCluster.close(), canaryCluster.close()]));

const renderOutput = (content: string) =>
  FAMILIES.get("kimi-k3").renderAssistantOutput({ reasoning: "", content, calls: [] }, false);
beforeEach(() => {
  stableCluster.script = () => ({ output: "old" });
  canaryCluster.script = () => ({ output: renderOutput("new") });
});

/** Returns the response text of each of `count` conversations, and asserts that it equals `x-sluice-version`. */
async function sendConversations(model: string, count: number, { tenant = "user", body = {}, headers = {} } = {}) {
  const client = new Client(url, keys[tenant].key);
  const served: string[] = [];
  for (let index = 0; index < count; index++) {
    const response = await client.post({ model, ...body }, { headers: { "x-session-id": `s${index}`, ...headers } });
    served.push((await response.json()).choices[0].message.content);
    expect(response.headers.get("x-sluice-version")).toBe(served.at(-1));
  }
  return served;
}
const getJson = async (path: string) => (await admin("GET", path)).json();
const getRolloutState = async (model: string) => (await getJson(`/admin/rollouts/${model}`)).state;
const repeatVersion = (version: string, count: number) => Array(count).fill(version);

describe("a canary of another family", () => {
  it("gets its traffic percentage, and keeps its conversations", async () => {
    const served = await sendConversations("split", 100);
    expect(served.filter((version) => version === "new").length).toBeCloseTo(50, -1.5);
    expect(await sendConversations("split", 100)).toEqual(served);
  });

  it("keeps its conversations as its percentage grows", async () => {
    const before = await sendConversations("grown", 100);
    await admin("PUT", "/admin/config", buildConfig(60));
    const after = await sendConversations("grown", 100);
    expect(after.filter((_, index) => before[index] === "new")).not.toContain("old");
    expect(after).not.toEqual(before);
  });

  it.each(["european", "pinned"])("never serves the %s tenant, also once promoted", async (tenant) => {
    expect(await sendConversations("split", 20, { tenant })).toEqual(repeatVersion("old", 20));
    await admin("POST", "/admin/rollouts/promoted/promote");
    expect(await sendConversations("promoted", 10)).toEqual(repeatVersion("new", 10));
    expect(await sendConversations("promoted", 10, { tenant })).toEqual(repeatVersion("old", 10));
  });

  it("can be requested only by a tenant with `choosesVersion`", async () => {
    const headers = { "x-sluice-version": "new" };
    expect(await sendConversations("split", 10, { tenant: "operator", headers })).toEqual(repeatVersion("new", 10));
    expect(await sendConversations("split", 20, { headers })).toContain("old");
    const unknown = { headers: { "x-sluice-version": "constructor" } };
    expect((await new Client(url, keys.operator.key).post({ model: "split" }, unknown)).status).toBe(400);
  });

  it("is rolled back for output that the splitter had to repair", async () => {
    canaryCluster.script = () => ({ output: renderOutput("new<|close|>argument<|sep|>") });
    await sendConversations("broken", 80);
    await expect.poll(() => getRolloutState("broken")).toBe("rolled-back");
  });

  it("is rolled back for output errors in responses that clients cancel", async () => {
    canaryCluster.script = () => ({
      output: renderOutput(`new<|close|>argument<|sep|>${" and on".repeat(500)}`),
      tokenMs: 20,
    });
    const client = new Client(url, keys.user.key);
    await Promise.all(
      Array.from({ length: 80 }, async (_, index) => {
        const controller = new AbortController();
        const init = { headers: { "x-session-id": `a${index}` }, signal: controller.signal };
        // This text follows the stray marker. The stable version's response ends without it.
        for await (const data of readSseData(await client.post({ model: "abandoned", stream: true }, init))) {
          if (data.includes(" on")) break;
        }
        controller.abort();
      }),
    );
    await expect.poll(() => getRolloutState("abandoned")).toBe("rolled-back");
  });

  it("falls back when its queue is full, and does not advance", async () => {
    canaryCluster.script = () => QUEUE_FULL;
    expect(await sendConversations("busy", 80)).toEqual(repeatVersion("old", 80));
    // "running" is also the initial state, so only the reason shows that the samples have been analyzed.
    await expect
      .poll(() => getJson("/admin/rollouts/busy"))
      .toMatchObject({ state: "running", reason: expect.stringContaining("queues were full") });
  });

  it("is rolled back for rejecting requests only if the stable version accepts them", async () => {
    for (const cluster of [stableCluster, canaryCluster]) cluster.script = () => buildSchedulerError("Bad grammar");
    const client = new Client(url, keys.user.key);
    for (let index = 0; index < 80; index++) {
      expect((await client.post({ model: "rejecting" }, { headers: { "x-session-id": `r${index}` } })).status).toBe(
        400,
      );
    }
    stableCluster.script = () => ({ output: "old" });
    canaryCluster.script = () => ({ output: renderOutput("new") });
    // Samples are delivered in order, so this one's arrival shows that the rejected requests produced none.
    await sendConversations("rejecting", 1);
    const countConversations = async () => {
      const { summary } = await getJson("/admin/rollouts/rejecting");
      return summary.stable.conversations + summary.canary.conversations;
    };
    await expect.poll(countConversations).toBe(1);
    expect(await getRolloutState("rejecting")).toBe("running");
    canaryCluster.script = () => buildSchedulerError("Bad grammar");
    expect(await sendConversations("rejecting", 80, { body: { top_p: 0.5 } })).toEqual(repeatVersion("old", 80));
    await expect.poll(() => getRolloutState("rejecting")).toBe("rolled-back");
  });
});

it("a shadow is neither returned nor billed, and is stopped if it is worse", async () => {
  canaryCluster.script = () => ({ output: renderOutput("") });
  const before = (await getJson("/admin/usage?tenant=user")).requests;
  expect(await sendConversations("mirrored", 50)).toEqual(repeatVersion("old", 50));
  await expect.poll(() => getRolloutState("mirrored")).toBe("rolled-back");
  expect((await getJson("/admin/usage?tenant=user")).requests).toBe(before + 50);
});

it("a shadow's rejection does not count if the stable version never processed the request", async () => {
  const client = new Client(url, keys.user.key);
  stableCluster.script = () => QUEUE_FULL;
  canaryCluster.script = () => buildSchedulerError("Bad grammar");
  expect((await client.post({ model: "overloaded" }, { headers: { "x-session-id": "bad" } })).status).toBe(429);
  stableCluster.script = () => ({ output: "old" });
  const getSummary = async () => (await getJson("/admin/rollouts/overloaded")).summary;
  await expect.poll(() => log.filter((line) => line.includes('"api":"shadow"')).join()).toContain('"overloaded"');
  canaryCluster.script = () => ({ output: renderOutput("new") });
  await sendConversations("overloaded", 1);
  await expect.poll(async () => (await getSummary()).stable.conversations).toBe(1);
  expect((await getSummary()).canary).toMatchObject({ conversations: 1, faulty: 0 });
});

// Last, since it leaves the cluster marked as failing.
it("a canary whose stream breaks falls back, is charged once, and is rolled back", async () => {
  canaryCluster.script = () => ({ output: renderOutput("lost words"), after: 1, end: "reset" });
  expect(await sendConversations("failing", 80, { tenant: "limited" })).toEqual(repeatVersion("old", 80));
  const { rows } = await getJson("/admin/usage?tenant=limited&groupBy=version");
  expect(rows).toMatchObject([{ version: "old", requests: 80, completionTokens: 80 * stableCluster.lastCall.sent }]);
  await expect.poll(() => getRolloutState("failing")).toBe("rolled-back");
});
