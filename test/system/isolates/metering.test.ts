import { Agent, request } from "node:http";
import { afterAll, expect, test } from "vitest";
import { type MockResponse, QUEUE_FULL, type RecordedCall } from "../../../src/simulator/mock-response.ts";
import type { Client } from "../../support/client.ts";
import { createSeededRandom } from "../../support/isolates/faults.ts";
import {
  getChatStatus,
  ISOLATE_COUNT,
  MODEL,
  MULTI_ISOLATE_INTERVALS,
  runConcurrently,
  useMultiIsolateGateway,
} from "../../support/isolates/multi-isolate-gateway.ts";
import { loadBundle } from "../../support/worker/bundles.ts";

const REQUEST_COUNT = 10_000;
const TENANTS = {
  north: {},
  south: {},
  rateLimited: { limits: { requestsPerMinute: 1e6, tokensPerMinute: 1e9, concurrency: 10_000 } },
  budgeted: { limits: { monthlyUsd: 10_000 } },
};
type Name = keyof typeof TENANTS;
const NAMES = Object.keys(TENANTS) as Name[];
const LAST_WORD = " farewell";

// Calls that hang need the production timeout.
const gateway = await useMultiIsolateGateway(
  TENANTS,
  4,
  loadBundle("multiIsolate", { ...MULTI_ISOLATE_INTERVALS, storeTimeoutMs: 3000 }),
);
// workerd closes idle connections, so the agent drops them first.
const agent = new Agent({ keepAlive: true, timeout: 1000 });
afterAll(() => agent.destroy());

const random = createSeededRandom(20_270_105);
const getRandomInt = (bound: number) => Math.floor(random() * bound);
const plans = Array.from({ length: REQUEST_COUNT }, (_, index) => {
  const stream = random() < 0.6;
  // Output that a client has not seen is discarded, and must not be charged.
  const streamFault: MockResponse = { output: [" a", " false", " start"], after: stream ? 0 : 2, end: "eof" };
  return {
    tenant: NAMES[getRandomInt(NAMES.length)],
    isolate: getRandomInt(ISOLATE_COUNT),
    content: `Request ${index}.${" Please.".repeat(getRandomInt(20))}`,
    stream,
    disconnects: stream && random() < 0.15,
    wordCount: getRandomInt(8),
    cachedTokens: getRandomInt(4),
    injectedFault: random() < 0.12 ? [{ status: 500 }, QUEUE_FULL, streamFault][getRandomInt(3)] : undefined,
    wasAttempted: false,
    failedOver: false,
    served: [] as RecordedCall[],
  };
});
type Plan = (typeof plans)[number];

/** If the client disconnects, the cluster pauses after the last word, so the served token count is deterministic. */
async function* generateOutput(plan: Plan, call: RecordedCall) {
  yield* Array.from({ length: plan.wordCount }, () => " word");
  yield LAST_WORD;
  if (!plan.disconnects) return;
  await call.closed;
  yield " unsent";
}

function buildMockResponse(call: RecordedCall, isReliable: boolean): MockResponse {
  const plan = plans[Number(/Request (\d+)\./.exec(call.prompt)?.[1])];
  const isFirst = !plan.wasAttempted;
  plan.wasAttempted = true;
  if (plan.injectedFault && isFirst && !isReliable) {
    plan.failedOver = true;
    return plan.injectedFault;
  }
  plan.served.push(call);
  return { output: generateOutput(plan, call), cachedTokens: plan.cachedTokens };
}

/** Disconnects with a TCP reset, which workerd detects without having to write. */
function sendRequest({ baseURL, apiKey }: Client, { content, stream, disconnects }: Plan) {
  return new Promise<number | undefined>((resolve, reject) => {
    const headers = { authorization: `Bearer ${apiKey}`, "content-type": "application/json" };
    request(`${baseURL}/chat/completions`, { method: "POST", agent, headers }, (response) => {
      let text = "";
      response.on("close", () => resolve(response.statusCode));
      response.on("data", (chunk) => {
        text += chunk;
        if (disconnects && text.includes(LAST_WORD.trim())) response.socket.resetAndDestroy();
      });
    })
      .on("error", (error) => disconnects || reject(error))
      .end(JSON.stringify({ model: MODEL, stream, messages: [{ role: "user", content }] }));
  });
}

function getExpectedUsage(name: Name) {
  const total = { requests: 0, promptTokens: 0, cachedTokens: 0, completionTokens: 0, nanoUsd: 0 };
  for (const { served, cachedTokens } of plans.filter((plan) => plan.tenant === name)) {
    for (const { promptTokens, sent } of served) {
      total.requests++;
      total.promptTokens += promptTokens;
      total.cachedTokens += cachedTokens;
      total.completionTokens += sent;
      total.nanoUsd += 1000 * (promptTokens - cachedTokens) + 250 * cachedTokens + 4000 * sent;
    }
  }
  return total;
}

test("metered tokens equal the simulator's count, through disconnects, failovers and store faults", async () => {
  // A request for an unknown model warms an isolate and is not billed.
  for (const client of Object.values<Client[]>(gateway.clients).flat()) {
    expect(await getChatStatus(client, { model: "none" })).toBe(404);
  }
  for (const [index, cluster] of gateway.clusters.entries())
    cluster.script = (call) => buildMockResponse(call, index === 0);

  await gateway.setFaults({ fail: 0.05, lose: 0.05, hang: 0.005 });
  const statuses = await runConcurrently(REQUEST_COUNT, 64, (index) => {
    const plan = plans[index];
    return sendRequest(gateway.clients[plan.tenant][plan.isolate], plan);
  });
  await gateway.setFaults({});

  const unexpectedResults = plans.filter((plan, index) =>
    statuses[index] === 200
      ? plan.served.length !== 1
      : statuses[index] !== 503 || !("limits" in TENANTS[plan.tenant]) || plan.wasAttempted,
  );
  expect(unexpectedResults, "each is served once, unless its limits could not be read").toEqual([]);
  await Promise.all(plans.flatMap((plan) => plan.served.map((call) => call.closed)));
  for (const name of NAMES) {
    await expect
      .poll(() => gateway.getUsage(name), { timeout: 20_000, interval: 250 })
      .toMatchObject(getExpectedUsage(name));
  }

  const { fail, lose, hang } = await gateway.getStoreCounts();
  const faultCounts = {
    disconnected: plans.filter((plan) => plan.disconnects && plan.wasAttempted).length,
    failedOver: plans.filter((plan) => plan.failedOver).length,
    fail,
    lose,
    hang,
  };
  console.info(JSON.stringify({ ...faultCounts, tenants: NAMES.map(getExpectedUsage) }));
  for (const [faultName, count] of Object.entries(faultCounts)) expect(count, faultName).toBeGreaterThan(10);

  const getCompletionTokenMetric = async () => {
    const samples = (await (await gateway.admin("GET", "/metrics")).text()).matchAll(
      /^sluice_completion_tokens_total\S* (\d+)$/gm,
    );
    return [...samples].reduce((total, [, value]) => total + Number(value), 0);
  };
  const expectedTokenCount = NAMES.reduce((total, name) => total + getExpectedUsage(name).completionTokens, 0);
  await expect.poll(getCompletionTokenMetric, { timeout: 20_000, interval: 250 }).toBe(expectedTokenCount);
}, 240_000);
