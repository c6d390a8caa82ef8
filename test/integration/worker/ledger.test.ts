import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createEmptyUsage } from "../../../src/core/events.ts";
import type { Env } from "../../../src/gateway/env.ts";
import { computeUsageCounts, formatDay } from "../../../src/tenants/usage-counts.ts";

const { LEDGERS } = env as Env;
const price = { input: 1000, output: 1000 };
const limits = { requestsPerMinute: 10, tokensPerMinute: 1000, concurrency: 2, monthlyUsd: 0.5 };
const day = formatDay(Date.now());
const usageCounts = computeUsageCounts({ ...createEmptyUsage(), promptTokens: 100 }, price);
const batch = { rows: [{ day, keyId: "k", model: "m", version: "a", ...usageCounts }], released: [], limited: true };
const buildReserveRequest = (id: string, outputTokens = 50) => ({
  id,
  action: "reserve",
  limits,
  price,
  promptTokens: 0,
  outputTokens,
});

test("a batch counts once, and the sliding window, the reservations and the spend survive an eviction", async () => {
  const ledger = LEDGERS.getByName("evicted");
  await ledger.reserve(buildReserveRequest("a"));
  await ledger.record("one", batch);
  await ledger.record("one", batch);
  await evictDurableObject(ledger);
  await ledger.record("one", batch);
  expect(await ledger.getUsage(day, day, [])).toEqual([usageCounts]);
  expect(await ledger.reserve(buildReserveRequest("b", 1000))).toMatchObject({
    outputTokens: 256,
    affordableTokens: 400,
    headers: { "x-ratelimit-remaining-requests": "8", "x-ratelimit-remaining-tokens": String(1000 - 100 - 50 - 256) },
  });
  expect((await ledger.reserve(buildReserveRequest("c"))).rejection?.message).toContain("2 concurrent requests");
});

test("a reservation waits for a release that is in flight", async () => {
  const ledger = LEDGERS.getByName("waiting");
  await ledger.reserve(buildReserveRequest("a"));
  await ledger.reserve(buildReserveRequest("b"));
  const waiting = ledger.reserve(buildReserveRequest("c"));
  await ledger.record("one", { ...batch, released: ["a"] });
  expect((await waiting).rejection).toBeUndefined();
});

test("a batch without limits leaves no limiter state, and prunes batch ids from before yesterday", async () => {
  await runInDurableObject(LEDGERS.getByName("pruned"), (ledger, { storage }) => {
    const today = Math.floor(Date.now() / 86_400_000);
    for (let index = 0; index < 300; index++)
      storage.sql.exec("INSERT INTO batches VALUES (?, ?)", today - 2, `old${index}`);
    storage.sql.exec("INSERT INTO batches VALUES (?, 'yesterday')", today - 1);
    for (const id of ["one", "two", "yesterday"]) ledger.record(id, { ...batch, limited: false });
    expect([...storage.sql.exec("SELECT id FROM batches ORDER BY id").raw()].flat()).toEqual([
      "one",
      "two",
      "yesterday",
    ]);
    expect(ledger.getUsage(day, day, [])[0]?.requests).toBe(2);
    expect([...storage.kv.list()].map(([key]) => key)).toEqual(["format", "registered"]);
  });
});
