// A body that is not JSON gets a 400 if it is parsed, so a 429 shows that it was not.
import { expect, test } from "vitest";
import { readStatus } from "../../support/read-status.ts";
import { useStack } from "../../support/stack.ts";

const { tenants, clusters } = await useStack({
  models: {
    paid: { family: "deepseek-v4", frames: "incremental", price: { input: 0, output: 1000 } },
    free: { family: "deepseek-v4", price: { input: 0, output: 0 } },
  },
  tenants: {
    requests: { limits: { requestsPerMinute: 1 } },
    tokens: { limits: { tokensPerMinute: 300 } },
    budget: { limits: { monthlyUsd: 0.1 }, models: ["paid"] },
    budgetAndFree: { limits: { monthlyUsd: 0.1 } },
    concurrency: { limits: { concurrency: 1 } },
    invalid: { limits: { requestsPerMinute: 3 } },
  },
});
clusters.paid.script = () => ({ output: Array(299).fill(" a") });
const NOT_JSON = "{";

const getStatus = (client, body) => readStatus(client.post(body));

test.for([
  ["requests", "rate_limit_exceeded"],
  ["tokens", "rate_limit_exceeded"],
  ["budget", "insufficient_quota"],
])("a tenant that has used up its %s is rejected before its body is parsed", async ([name, code]) => {
  expect(await getStatus(tenants[name], { model: "paid" })).toBe(200);
  await expect.poll(() => getStatus(tenants[name], NOT_JSON)).toBe(429);
  const response = await tenants[name].post(NOT_JSON.padEnd(5_000_000));
  expect((await response.json()).error.code).toBe(code);
  expect(response.headers.get("retry-after")).toMatch(/^\d+$/);
});

test("a spent budget does not reject a model that costs nothing", async () => {
  expect(await getStatus(tenants.budgetAndFree, { model: "paid" })).toBe(200);
  expect(await getStatus(tenants.budgetAndFree, { model: "paid" })).toBe(429);
  expect(await getStatus(tenants.budgetAndFree, { model: "free" })).toBe(200);
});

test("a tenant is rejected early only while its concurrency slots are taken", async () => {
  const resume = Promise.withResolvers<void>();
  async function* generateOutput() {
    yield " a";
    await resume.promise;
  }
  clusters.free.script = () => ({ output: generateOutput() });
  const stream = await tenants.concurrency.post({ model: "free", stream: true });
  expect(await getStatus(tenants.concurrency, NOT_JSON)).toBe(429);
  resume.resolve();
  await stream.text();
  await expect.poll(() => getStatus(tenants.concurrency, NOT_JSON)).toBe(400);
});

test("large invalid bodies count toward requestsPerMinute, and small ones do not", async () => {
  for (let index = 0; index < 5; index++) expect(await getStatus(tenants.invalid, NOT_JSON)).toBe(400);
  for (let index = 0; index < 3; index++) expect(await getStatus(tenants.invalid, NOT_JSON.padEnd(100_000))).toBe(400);
  await expect.poll(() => getStatus(tenants.invalid, NOT_JSON)).toBe(429);
  const { headers } = await tenants.invalid.post(NOT_JSON);
  expect(headers.get("x-ratelimit-remaining-requests")).toBe("0");
});
