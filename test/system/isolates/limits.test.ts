import { expect, test } from "vitest";
import type { RecordedCall } from "../../../src/simulator/mock-response.ts";
import type { Client } from "../../support/client.ts";
import {
  getChatStatus,
  ISOLATE_COUNT,
  MODEL,
  runConcurrently,
  useMultiIsolateGateway,
} from "../../support/isolates/multi-isolate-gateway.ts";

const { clients, clusters, log, setFaults } = await useMultiIsolateGateway({
  requests: { limits: { requestsPerMinute: 100 } },
  overLimit: { limits: { requestsPerMinute: 2 } },
  overloaded: { limits: { requestsPerMinute: 2 } },
  slots: { limits: { concurrency: 10 } },
  tokens: { limits: { tokensPerMinute: 20_000 } },
  budget: { limits: { monthlyUsd: 0.05 } },
  longResponses: { limits: { monthlyUsd: 0.2 } },
});
const [cluster] = clusters;
const messages = [{ role: "user", content: "Tell me about the locks on the old canal, and who kept them. ".repeat(4) }];

function* generateEndlessOutput() {
  for (;;) yield " on";
}

/** Sends far more than a limit allows, through all isolates at once. Returns the calls that reached the cluster. */
async function sendBurst(tenant: Client[], count: number, maxTokens: number) {
  const calls: RecordedCall[] = [];
  cluster.script = (call) => {
    calls.push(call);
    return { output: generateEndlessOutput(), firstTokenMs: 30 };
  };
  const statuses = await runConcurrently(count, 100, (index) =>
    getChatStatus(tenant[index % ISOLATE_COUNT], { messages, max_tokens: maxTokens }),
  );
  expect(new Set(statuses)).toEqual(new Set([200, 429]));
  return calls;
}

type TokenCounts = Pick<RecordedCall, "promptTokens" | "sent">;
const sumBy = (calls: TokenCounts[], measure: (call: TokenCounts) => number) =>
  calls.reduce((total, call) => total + measure(call), 0);
const getCostUsd = (call: TokenCounts) => (call.promptTokens + 4 * call.sent) / 1e6;

/** `minFraction` fails a gateway that rejects nearly every request. */
function expectWithinLimit(name: string, used: number, limit: number, minFraction: number) {
  console.info(`${name}: ${((100 * used) / limit).toFixed(1)}% of the limit`);
  expect(
    used,
    log.find((line) => line.includes("store-fault")),
  ).toBeLessThanOrEqual(limit * 1.05);
  expect(used).toBeGreaterThanOrEqual(limit * minFraction);
}

test("requests per minute hold across isolates", async () => {
  const calls = await sendBurst(clients.requests, 500, 5);
  expectWithinLimit("requests per minute", calls.length, 100, 1);
});

test("tokens per minute hold across isolates", async () => {
  const calls = await sendBurst(clients.tokens, 400, 200);
  expectWithinLimit(
    "tokens per minute",
    sumBy(calls, (call) => call.promptTokens + call.sent),
    20_000,
    0.75,
  );
});

test("a budget holds across isolates", async () => {
  const calls = await sendBurst(clients.budget, 300, 200);
  expectWithinLimit("budget", sumBy(calls, getCostUsd), 0.05, 0.75);
});

// The simulator runs ahead of a response that waits for a reservation renewal, so this counts the words that clients received.
test("a budget holds when responses exceed their first reservation", async () => {
  cluster.script = () => ({ output: generateEndlessOutput(), tokenMs: 0.25 });
  const responses = await runConcurrently(24, 24, async (index) => {
    const response = await clients.longResponses[index % ISOLATE_COUNT].post({
      model: MODEL,
      messages,
      max_tokens: 12_000,
    });
    const { choices, usage } = await response.json();
    if (response.status === 429) return { promptTokens: 0, sent: 0 };
    return { promptTokens: usage.prompt_tokens, sent: choices[0].message.content.match(/on/g).length };
  });
  expect(Math.max(...responses.map(({ sent }) => sent))).toBeGreaterThan(4096);
  expectWithinLimit("budget, long responses", sumBy(responses, getCostUsd), 0.2, 0.75);
});

test("concurrency holds across isolates, and slots are released", async () => {
  const requestCount = 40;
  const release = Promise.withResolvers<void>();
  let runningCount = 0;
  let rejectedCount = 0;
  async function* generateOutput() {
    runningCount++;
    await release.promise;
    yield "Done.";
  }
  cluster.script = () => ({ output: generateOutput() });
  const burst = runConcurrently(requestCount, requestCount, async (index) => {
    if ((await getChatStatus(clients.slots[index % ISOLATE_COUNT])) === 429) rejectedCount++;
  });
  await expect.poll(() => runningCount + rejectedCount).toBe(requestCount);
  expectWithinLimit("concurrency", runningCount, 10, 1);
  release.resolve();
  await burst;
  for (let index = 0; index < requestCount; index++) {
    await expect.poll(() => getChatStatus(clients.slots[index % ISOLATE_COUNT])).toBe(200);
  }
});

test("a tenant that is over its limit is still rejected when its ledger fails", async () => {
  await Promise.all([getChatStatus(clients.overLimit[0]), getChatStatus(clients.overLimit[0])]);
  const sendToAllIsolates = () => Promise.all(clients.overLimit.map((client) => getChatStatus(client)));
  expect(await sendToAllIsolates()).toEqual(Array(ISOLATE_COUNT).fill(429));
  await setFaults({ fail: 1 });
  expect(await sendToAllIsolates().finally(() => setFaults({}))).toEqual(Array(ISOLATE_COUNT).fill(503));
});

test("an overloaded ledger fails closed", async () => {
  // A request for an unknown model warms each isolate, and never reaches the ledger.
  await Promise.all(clients.overloaded.map((client) => getChatStatus(client, { model: "none" })));
  await setFaults({ overload: 1 });
  const statuses = await Promise.all(clients.overloaded.map((client) => getChatStatus(client))).finally(() =>
    setFaults({}),
  );
  expect(statuses).toEqual(Array(ISOLATE_COUNT).fill(503));
});
