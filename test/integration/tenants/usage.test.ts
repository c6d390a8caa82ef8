// Usage reports, through the admin API.
import { beforeAll, expect, test } from "vitest";
import { getKeyId, hashKey } from "../../../src/tenants/keys.ts";
import { formatDay } from "../../../src/tenants/usage-counts.ts";
import { useStack } from "../../support/stack.ts";

const FORMULA = '=SUM(1,"2")';
const stack = await useStack({
  models: {
    priced: { family: "deepseek-v4", price: { input: 2, cachedInput: 0.5, output: 8 } },
    [FORMULA]: { family: "deepseek-v4", price: { input: 1, output: 0 } },
  },
  tenants: { acme: { limits: { concurrency: 9 } } },
});
const { user, tenants, clusters } = stack;
const today = formatDay(Date.now());
let promptTokens = 0;

const fetchUsage = (query: string) => stack.admin("GET", `/admin/usage?${query}`);
const getUsage = async (query: string) => (await fetchUsage(query)).json();

beforeAll(async () => {
  for (const cluster of Object.values(clusters)) cluster.script = () => ({ output: "one two", cachedTokens: 2 });
  await user.chat({ model: "priced" });
  await user.stream({ model: "priced" });
  await user.chat({ model: FORMULA });
  await tenants.acme.chat({ model: "priced" });
  promptTokens = clusters.priced.lastCall.promptTokens;
  // A graceful shutdown flushes the isolate's batched usage.
  await stack.restart();
});

test("cached tokens are priced separately, in whole nano-dollars", async () => {
  expect(await getUsage("tenant=acme")).toMatchObject({
    from: `${today.slice(0, 7)}-01`,
    to: today,
    requests: 1,
    promptTokens,
    cachedTokens: 2,
    completionTokens: 3,
    nanoUsd: (promptTokens - 2) * 2000 + 2 * 500 + 3 * 8000,
  });
});

test("rows follow groupBy, and without a price of their own, cached tokens cost the same as others", async () => {
  const dimensions = { key: getKeyId(hashKey(user.apiKey)), version: "a", day: today };
  expect(await getUsage("tenant=user&groupBy=model, key,version,day")).toMatchObject({
    requests: 3,
    rows: [
      { ...dimensions, model: FORMULA, requests: 1, nanoUsd: promptTokens * 1000 },
      { ...dimensions, model: "priced", requests: 2 },
    ],
  });
});

test("tenants are summed unless they are grouped by", async () => {
  expect(await getUsage("groupBy=model")).toMatchObject({ requests: 4, rows: [{ requests: 1 }, { requests: 3 }] });
  expect(await getUsage("")).toMatchObject({ rows: [{ tenant: "acme" }, { tenant: "user" }] });
});

test("days without usage give zeros", async () => {
  expect(await getUsage("tenant=user&to=2020-02-29")).toMatchObject({ from: "2020-02-01", requests: 0, rows: [] });
});

test.each(["from=2027-02-30", "to=yesterday", "from=2021-01-02&to=2021-01-01", "groupBy=colour"])(
  "%s is rejected with the parameter's name",
  async (query) => {
    const response = await fetchUsage(`tenant=user&${query}`);
    expect(response.status).toBe(400);
    expect(await response.text()).toContain(query.split("=")[0]);
  },
);

test("CSV escapes a name that a spreadsheet would run as a formula", async () => {
  const lines = (await (await fetchUsage("tenant=user&groupBy=model&format=csv")).text()).split("\n");
  expect(lines.slice(0, 2)).toEqual([
    "model,requests,estimatedRequests,promptTokens,cachedTokens,completionTokens,reasoningTokens,nanoUsd",
    `"'=SUM(1,""2"")",1,0,${promptTokens},2,3,0,${promptTokens * 1000}`,
  ]);
});
