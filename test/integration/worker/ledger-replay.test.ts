import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createEmptyUsage } from "../../../src/core/events.ts";
import type { Env } from "../../../src/gateway/env.ts";
import { UsageJournal } from "../../../src/tenants/client/usage-journal.ts";
import { parseJournal } from "../../../src/tenants/journal-format.ts";
import { computeUsageCounts } from "../../../src/tenants/usage-counts.ts";

const day = "2026-01-01";
const createRow = () => ({
  day,
  keyId: "k",
  model: "m",
  version: "a",
  ...computeUsageCounts({ ...createEmptyUsage(), promptTokens: 100 }, undefined),
});

test("a replay skips a batch that was recorded many days ago, and can be repeated", async () => {
  await runInDurableObject((env as Env).LEDGERS.getByName("replayed"), (ledger, { storage }) => {
    const batches = ["new", "old"].map((id) => ({ id, tenantId: "replayed", rows: [createRow()] }));
    ledger.record("old", { rows: [createRow()], released: [], limited: false });
    storage.sql.exec("UPDATE batches SET day = day - 30");
    ledger.replayJournal(batches);
    ledger.replayJournal(batches);
    expect(ledger.getUsage(day, day, [])[0]?.requests).toBe(2);
  });
});

test("a batch that only releases a reservation does not make a replay bill an old batch twice", async () => {
  await runInDurableObject((env as Env).LEDGERS.getByName("idle"), (ledger, { storage }) => {
    // Recorded days ago. Nothing was charged since, so the journal does not have its marker yet.
    const batch = { id: "old", tenantId: "idle", rows: [createRow()] };
    ledger.replayJournal([batch]);
    storage.sql.exec("UPDATE batches SET day = day - 3");
    ledger.record("release", { rows: [], released: ["reservation"], limited: true });
    ledger.replayJournal([batch]);
    expect(ledger.getUsage(day, day, [])[0]?.requests).toBe(1);
  });
});

test("the journal yields the latest totals of unrecorded batches, in any order and past a partial line", () => {
  const writes: string[] = [];
  const journal = new UsageJournal((text) => writes.push(text));
  const row = createRow();
  journal.append("recorded", "t", createRow());
  journal.append("pending", "t", row);
  journal.markRecorded("recorded");
  row.requests++;
  journal.append("pending", "t", row);
  const expected = [{ id: "pending", tenantId: "t", rows: [row] }];
  expect(parseJournal(writes[1].slice(0, -5) + writes.toReversed().join(""))).toEqual(expected);
  expect(parseJournal(journal.pause())).toEqual(expected);
});

test("an entry that is appended during a pause is written before its response may end", async () => {
  let text = "";
  const journal = new UsageJournal((chunk) => (text += chunk));
  journal.pause();
  journal.append("pending", "t", createRow());
  const textWhenWritten = journal.waitUntilWritten()?.then(() => text);
  await scheduler.wait(5);
  expect(text).toBe("");
  journal.resume();
  expect(parseJournal(await textWhenWritten)).toHaveLength(1);
});
