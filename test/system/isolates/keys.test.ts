import { expect, test } from "vitest";
import { createKey, getKeyId, hashKey } from "../../../src/tenants/keys.ts";
import {
  getChatStatus,
  ISOLATE_COUNT,
  runConcurrently,
  useMultiIsolateGateway,
} from "../../support/isolates/multi-isolate-gateway.ts";
import { advanceClock } from "../../support/worker/clock.ts";

const gateway = await useMultiIsolateGateway({ acme: {}, bystander: {} });
const SHARD_COUNT = 256;
const REFRESH_MS = 4000;

test("a revoked key is rejected in every isolate within 10 s, busy or idle", async () => {
  const { key } = await (await gateway.admin("POST", "/tenants/acme/keys", {})).json();
  const clients = gateway.createClients(key);
  for (const client of clients) expect(await getChatStatus(client)).toBe(200);

  await gateway.admin("DELETE", `/tenants/acme/keys/${getKeyId(hashKey(key))}`);
  const [idle, ...busy] = clients.toReversed();
  for (let second = 0; second < 10; second++) {
    for (const client of busy) expect([200, 401]).toContain(await getChatStatus(client));
    await advanceClock(gateway.urls, 1000);
  }
  for (const client of [idle, ...busy]) expect(await getChatStatus(client)).toBe(401);
  for (const client of gateway.clients.acme) expect(await getChatStatus(client)).toBe(200);
});

test("any number of invalid keys costs at most one read per shard and refresh period", async () => {
  const requestCount = 6000;
  const before = await gateway.getStoreCounts();
  const startedAt = Date.now();
  // All go to one isolate, so that the request count far exceeds its limit of index reads.
  const statuses = await runConcurrently(requestCount, 32, (index) =>
    getChatStatus(index % 100 === 0 ? gateway.clients.bystander[1] : gateway.createClients(createKey().key)[1]),
  );
  const periodCount = Math.ceil((Date.now() - startedAt) / REFRESH_MS);
  const after = await gateway.getStoreCounts();
  const getCallCount = (name: string) => (after[name] ?? 0) - (before[name] ?? 0);

  console.info(`${requestCount} requests in ${periodCount} periods made ${getCallCount("KEYS.getIndex")} index reads`);
  expect(statuses).toEqual(statuses.map((_, index) => (index % 100 === 0 ? 200 : 401)));
  expect(getCallCount("KEYS.getIndex")).toBeLessThanOrEqual(SHARD_COUNT * periodCount);
  expect(getCallCount("CONTROL.snapshot")).toBeLessThanOrEqual(periodCount);
  expect(getCallCount("KEYS.getRecord"), "only the bystander's key is looked up").toBeLessThanOrEqual(ISOLATE_COUNT);
});

test("concurrent requests with a new key share its lookup", async () => {
  const { key } = await (await gateway.admin("POST", "/tenants/acme/keys", {})).json();
  const [client] = gateway.createClients(key);
  const before = await gateway.getStoreCounts();
  const statuses = await Promise.all(Array.from({ length: 100 }, () => getChatStatus(client)));
  const after = await gateway.getStoreCounts();

  expect(new Set(statuses)).toEqual(new Set([200]));
  expect(after["KEYS.getRecord"] - before["KEYS.getRecord"]).toBe(1);
});
