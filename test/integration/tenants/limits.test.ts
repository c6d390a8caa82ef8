// Rate limits and budgets, through the public API.
import { expect, test } from "vitest";
import { mockPausedStream } from "../../support/mock-responses.ts";
import { useStack } from "../../support/stack.ts";

const stack = await useStack({
  // A dollar buys a thousand tokens of output.
  models: { m: { family: "deepseek-v4", frames: "incremental", price: { input: 0, output: 1000 } } },
  tenants: {
    monitored: { limits: { requestsPerMinute: 10, tokensPerMinute: 100_000 } },
    fewRequests: { limits: { requestsPerMinute: 5 } },
    fewTokens: { limits: { tokensPerMinute: 1000 } },
    paused: { limits: { tokensPerMinute: 600 } },
    longOutput: { limits: { tokensPerMinute: 4000 } },
    single: { limits: { concurrency: 1 } },
    smallBudget: { limits: { monthlyUsd: 0.6 } },
    sharedBudget: { limits: { monthlyUsd: 1 } },
    restarted: { limits: { requestsPerMinute: 1 } },
  },
  intervals: { heartbeatMs: 1000 },
});
const { tenants, user } = stack;
const cluster = stack.clusters.m;
const REQUEST = { model: "m" };

function mockOutput(tokenCount: number, tokenMs?: number) {
  cluster.script = () => ({ output: Array<string>(tokenCount).fill(" a"), tokenMs });
}

async function readResult(pending: Promise<Response>) {
  const response = await pending;
  const { error } = (await response.json()) as { error?: { code: string; message: string } };
  return { status: response.status, ...error, headers: Object.fromEntries(response.headers) };
}

test("headers give each limit, its remainder and its reset time", async () => {
  mockOutput(1);
  const { headers } = await readResult(tenants.monitored.post({ ...REQUEST, max_tokens: 1000 }));
  expect(headers).toMatchObject({
    "x-ratelimit-limit-requests": "10",
    "x-ratelimit-remaining-requests": "9",
    "x-ratelimit-reset-requests": "60s",
    "x-ratelimit-limit-tokens": "100000",
    "x-ratelimit-reset-tokens": "60s",
  });
  expect(Number(headers["x-ratelimit-remaining-tokens"])).toBeLessThan(99_000);
  expect(Number(headers["x-ratelimit-remaining-tokens"])).toBeGreaterThan(98_900);
  expect(Object.keys((await readResult(user.post(REQUEST))).headers).join()).not.toContain("ratelimit");
});

test("a burst is admitted up to exactly requestsPerMinute", async () => {
  mockOutput(1);
  const results = await Promise.all(Array.from({ length: 20 }, () => readResult(tenants.fewRequests.post(REQUEST))));
  const rejected = results.filter(({ status }) => status !== 200);
  expect(rejected).toHaveLength(15);
  expect(rejected[0]).toMatchObject({ status: 429, code: "rate_limit_exceeded" });
  expect(rejected[0]?.headers["x-ratelimit-remaining-requests"]).toBe("0");
  expect(Number(rejected[0]?.headers["retry-after"])).toBeGreaterThan(45);
});

test("a burst stays within tokensPerMinute", async () => {
  mockOutput(200);
  const sendRequest = () => readResult(tenants.fewTokens.post({ ...REQUEST, max_tokens: 200 }));
  const results = await Promise.all(Array.from({ length: 20 }, sendRequest));
  expect(results.filter(({ status }) => status === 200)).toHaveLength(4);
});

test("a prompt larger than tokensPerMinute is rejected as not retryable", async () => {
  const messages = [{ role: "user", content: "word ".repeat(2000) }];
  expect(await readResult(tenants.fewTokens.post({ ...REQUEST, messages }))).toMatchObject({
    status: 429,
    message: expect.stringContaining("can never fit"),
    headers: { "x-should-retry": "false" },
  });
});

test("a response can exceed its first reservation", async () => {
  mockOutput(1000, 1);
  expect(await tenants.longOutput.stream(REQUEST)).toMatchObject({
    content: expect.stringMatching(/^ ?a( a){999}$/),
    finish: "stop",
  });
});

test("a stream pauses at the token limit", async () => {
  mockOutput(900, 1);
  const controller = new AbortController();
  const response = await tenants.paused.post({ ...REQUEST, stream: true }, { signal: controller.signal });
  const chunks: string[] = [];
  const sink = new WritableStream<string>({ write: (chunk) => void chunks.push(chunk) });
  const reading = response.body
    ?.pipeThrough(new TextDecoderStream())
    .pipeTo(sink)
    .catch(() => {});
  await expect.poll(() => cluster.lastCall.sent).toBeGreaterThanOrEqual(900);
  const countTokens = () => chunks.join("").match(/[ "]a\b/g)?.length ?? 0;
  await expect.poll(countTokens).toBeGreaterThan(550);
  // A heartbeat comment is sent only when the stream is idle.
  await expect.poll(() => chunks.at(-1)).toMatch(/^:/);
  expect(countTokens()).toBeLessThan(630);
  expect(chunks.join("")).not.toContain("[DONE]");
  controller.abort();
  await reading;
});

test("a concurrency slot is held during a response, and is free for the next request", async () => {
  const resume = mockPausedStream(cluster, "One", " two");
  const running = await tenants.single.post({ ...REQUEST, stream: true });
  expect(await readResult(tenants.single.post(REQUEST))).toMatchObject({
    status: 429,
    headers: { "retry-after": "1" },
  });
  resume();
  await running.text();
  mockOutput(1);
  for (let index = 0; index < 10; index++) expect((await readResult(tenants.single.post(REQUEST))).status).toBe(200);
});

test("a budget ends a response with `length`, and rejects the next", async () => {
  mockOutput(2000, 1);
  const { choices, usage } = await tenants.smallBudget.complete(REQUEST);
  expect([choices[0]?.finish_reason, usage?.completion_tokens]).toEqual(["length", 600]);
  expect(await readResult(tenants.smallBudget.post(REQUEST))).toMatchObject({
    status: 429,
    code: "insufficient_quota",
  });
});

test("streams that share a budget all end with `length` when it is spent", async () => {
  mockOutput(2000, 2);
  const results = await Promise.all([1, 2, 3].map(() => tenants.sharedBudget.stream(REQUEST)));
  expect(results.map(({ finish }) => finish)).toEqual(["length", "length", "length"]);
  const tokenCount = results.flatMap(({ content }) => content.match(/a/g)).length;
  expect(tokenCount).toBeGreaterThanOrEqual(1000);
  expect(tokenCount).toBeLessThanOrEqual(1050);
});

test("rate limit state survives a restart", async () => {
  mockOutput(1);
  await tenants.restarted.chat(REQUEST);
  await stack.restart();
  expect(await readResult(tenants.restarted.post(REQUEST))).toMatchObject({ status: 429, code: "rate_limit_exceeded" });
});
