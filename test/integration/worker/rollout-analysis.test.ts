import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env, exports } from "cloudflare:workers";
import { expect, test } from "vitest";
import type { Env } from "../../../src/gateway/env.ts";
import type { Sample } from "../../../src/rollouts/sample.ts";
import { SINGLETON_NAME } from "../../../src/runtime/context.ts";
import format1 from "../../unit/rollouts/analysis-format-1.json" with { type: "json" };
import { ADMIN_KEY } from "./config.ts";

const { CONTROL, JURIES } = env as Env;
const getControl = () => CONTROL.getByName(SINGLETON_NAME);
let nextConversation = 0;

async function callAdmin(method: string, path: string, body?: object) {
  const init = { method, headers: { authorization: `Bearer ${ADMIN_KEY}` }, body: JSON.stringify(body) };
  return JSON.parse(await (await exports.default.fetch(`https://sluice.test/admin${path}`, init)).text());
}

async function startRollout(model: string, overrides: object) {
  const a = { family: "kimi-k3", clusters: ["eu"] };
  const clusters = { eu: { url: "https://eu.example", region: "eu" } };
  await callAdmin("PUT", "/config", {
    clusters,
    models: { [model]: { stable: "a", versions: { a, b: a }, ...overrides } },
  });
  const getRollout = () => callAdmin("GET", `/rollouts/${model}`);
  const { id } = await getRollout();
  const getAnalyzer = () => JURIES.getByName(id);
  /** Synthetic samples, of which `percent` are the canary's and have `outputErrors`. */
  const buildBatch = (count: number, percent: number, outputErrors: string[] = []) => {
    const samples = Array.from({ length: count }, (_, index): Sample => {
      const isCanary = (index % 10) * 10 < percent;
      return {
        conversation: nextConversation++,
        tenant: "t",
        arm: isCanary ? "canary" : "stable",
        outputErrors: isCanary ? outputErrors : [],
      };
    });
    return { model, rolloutId: id, percent, samples };
  };
  const addSamples = (...args: Parameters<typeof buildBatch>) =>
    getAnalyzer().addSamples(`batch${nextConversation}`, buildBatch(...args));
  const getActiveRollout = async () => (await getControl().snapshot(undefined))?.rollouts[model];
  const countRows = (table: string) =>
    runInDurableObject(getAnalyzer(), (_, { storage }) => storage.sql.exec(`SELECT * FROM ${table}`).toArray().length);
  return { getRollout, getAnalyzer, buildBatch, addSamples, getActiveRollout, countRows };
}

test("steps advance after stepSeconds once they have enough samples, and end in promotion", async () => {
  const { getRollout, addSamples, getActiveRollout, countRows } = await startRollout("good", {
    canary: { version: "b", steps: [30, 50], stepSeconds: 3 },
  });
  await addSamples(4000, 30);
  await expect.poll(getRollout).toMatchObject({ state: "running", percent: 50 });
  await expect.poll(() => countRows("seen")).toBe(0);
  await addSamples(4000, 30);
  expect(await getRollout()).toMatchObject({
    ruling: { finding: "undecided" },
    summary: { canary: { conversations: 0 } },
  });
  await addSamples(4000, 50);
  await expect.poll(getActiveRollout).toMatchObject({ version: "b", isPromoted: true });
  await expect.poll(() => countRows("seen")).toBe(0);
  expect(new Set((await getRollout()).timeline.map(({ percent }) => percent))).toEqual(new Set([30, 50]));
  expect((await callAdmin("GET", "/audit")).items[0]).toMatchObject({ action: "rollout.promote", actor: "judge" });
  await callAdmin("POST", "/rollouts/good/rollback");
  expect(await getActiveRollout()).toBeUndefined();
});

test("a paused canary does not advance, and a manual one waits for the operator", async () => {
  const canary = { version: "b", steps: [50], stepSeconds: 0, promote: "manual" };
  const { getRollout, addSamples, getActiveRollout } = await startRollout("manual", { canary });
  await callAdmin("POST", "/rollouts/manual/pause");
  await addSamples(4000, 50);
  expect(await getRollout()).toMatchObject({ reason: "paused by an operator", ruling: { finding: "no-worse" } });
  expect((await callAdmin("POST", "/rollouts/manual/resume")).error.message).toContain("Promote it");
  await callAdmin("POST", "/rollouts/manual/rollback");
  const { id } = await callAdmin("POST", "/rollouts/manual/start");
  await addSamples(4000, 50, ["error"]);
  expect(await getActiveRollout(), "late samples of the earlier rollout").toMatchObject({ id, percent: 50 });

  const waiting = await startRollout("waiting", { canary });
  await waiting.addSamples(4000, 50);
  expect(await waiting.getRollout()).toMatchObject({
    state: "paused",
    percent: 50,
    reason: expect.stringMatching(/^waiting to be promoted/),
  });
});

test("a shadow that is non-inferior is not promoted", async () => {
  const { getRollout, addSamples } = await startRollout("shadow", { shadow: { version: "b", percent: 50 } });
  await addSamples(4000, 50);
  expect(await getRollout()).toMatchObject({ state: "running", ruling: { finding: "no-worse" } });
});

test("a batch counts once, also after an eviction", async () => {
  const { getRollout, getAnalyzer, buildBatch } = await startRollout("twice", {
    canary: { version: "b", steps: [50] },
  });
  await getAnalyzer().addSamples("one", buildBatch(10, 50));
  await evictDurableObject(getAnalyzer());
  await getAnalyzer().addSamples("one", buildBatch(10, 50));
  expect((await getRollout()).summary.canary.conversations).toBe(5);
});

test("a paused canary is rolled back, even if the control object fails at first", async () => {
  const { getRollout, addSamples } = await startRollout("bad", { canary: { version: "b", steps: [50] } });
  const executeSql = (sql: string) => runInDurableObject(getControl(), (_, { storage }) => void storage.sql.exec(sql));
  await callAdmin("POST", "/rollouts/bad/pause");
  await executeSql("CREATE TRIGGER fail BEFORE INSERT ON rollouts BEGIN SELECT RAISE(FAIL, 'simulated fault'); END");
  await addSamples(100, 50, ["error"]);
  expect((await getRollout()).state).toBe("paused");
  await executeSql("DROP TRIGGER fail");
  await expect.poll(getRollout).toMatchObject({ state: "rolled-back", reason: expect.stringMatching(/\d% of \d+/) });
});

test("the timeline stays bounded, and keeps its first point", async () => {
  const { getRollout, getAnalyzer, buildBatch } = await startRollout("long", { canary: { version: "b", steps: [50] } });
  await runInDurableObject(getAnalyzer(), async (instance, { storage }) => {
    for (let batch = 0; batch < 300; batch++) {
      storage.kv.put("trial", { ...storage.kv.get<object>("trial"), pointAt: 0 });
      await instance.addSamples(`point${batch}`, buildBatch(1, 50));
    }
  });
  const counts = (await getRollout()).timeline.map(({ summary }) => summary.canary.conversations);
  expect([counts.length, counts[0], counts.at(-1)]).toEqual([180, 1, 300]);
});

test("an analysis stored in format 1 continues", async () => {
  const { getRollout, getAnalyzer, addSamples } = await startRollout("stored", {
    canary: { version: "b", steps: [50] },
  });
  await runInDurableObject(getAnalyzer(), (_, { storage }) =>
    storage.kv.put("trial", { ...storage.kv.get<object>("trial"), evidence: format1.evidence }),
  );
  await evictDurableObject(getAnalyzer());
  expect(await getRollout()).toMatchObject({ ruling: format1.ruling, summary: format1.summary, excludedTenants: [] });
  await addSamples(10, 50, ["error"]);
  expect(await getRollout()).toMatchObject({ state: "rolled-back", summary: { canary: { conversations: 14 } } });
});
