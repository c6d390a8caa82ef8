import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env, exports } from "cloudflare:workers";
import { expect, test } from "vitest";
import { listLedgers } from "../../../src/control/ledgers.ts";
import { createEmptyUsage } from "../../../src/core/events.ts";
import type { Env } from "../../../src/gateway/env.ts";
import { SINGLETON_NAME } from "../../../src/runtime/context.ts";
import { computeUsageCounts, formatDay } from "../../../src/tenants/usage-counts.ts";
import { ADMIN_KEY } from "./config.ts";

const { CONTROL, LEDGERS } = env as Env;
const usageCounts = computeUsageCounts({ ...createEmptyUsage(), promptTokens: 100 }, undefined);
const row = { day: formatDay(Date.now()), keyId: "k", model: "m", version: "a", ...usageCounts };

async function callAdmin(path: string, init?: RequestInit) {
  const headers = { authorization: `Bearer ${ADMIN_KEY}` };
  return (await exports.default.fetch(`https://sluice.test/admin${path}`, { ...init, headers })).json();
}

async function createUnregisteredLedger(id: string) {
  await callAdmin("/tenants", { method: "POST", body: JSON.stringify({ id }) });
  const ledger = LEDGERS.getByName(id);
  await ledger.record("batch", { rows: [row], released: [], limited: false });
  await runInDurableObject(ledger, (_, { storage }) => void storage.kv.delete("registered"));
  await runInDurableObject(
    CONTROL.getByName(SINGLETON_NAME),
    (_, { storage }) => void storage.sql.exec("DELETE FROM ledgers"),
  );
  expect(await callAdmin(`/usage?tenant=${id}`)).toMatchObject({ promptTokens: 0 });
  return ledger;
}

test("a report includes the ledgers of the tenants that were stored in format 2", async () => {
  await createUnregisteredLedger("migrated");
  const control = CONTROL.getByName(SINGLETON_NAME);
  await runInDurableObject(control, (_, { storage }) => {
    storage.sql.exec("DROP TABLE ledgers");
    storage.kv.put("format", 2);
  });
  await evictDurableObject(control);
  expect(await callAdmin("/usage?tenant=migrated")).toMatchObject({ promptTokens: 100 });
});

test("an alarm registers a ledger that was evicted before it could register", async () => {
  const ledger = await createUnregisteredLedger("evicted");
  await runInDurableObject(ledger, (_, { storage }) => storage.setAlarm(Date.now() + 1000));
  await evictDurableObject(ledger);
  await expect.poll(() => callAdmin("/usage?tenant=evicted"), { timeout: 20_000 }).toMatchObject({ promptTokens: 100 });
});

test("a self-hosted gateway lists a ledger whose registration was lost", async () => {
  await createUnregisteredLedger("lost");
  await runInDurableObject(CONTROL.getByName(SINGLETON_NAME), (_, { storage: { sql } }) => {
    const { items } = listLedgers({ sql, env: { SLUICE_LAUNCH_KEY: "key" } }, { tenant: "lost", limit: 1 });
    expect(items).toEqual(["lost"]);
  });
});
