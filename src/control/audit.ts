import { buildPage, type LogQuery, type Page } from "./contract/pages.ts";
import type { AuditEntry } from "./contract/responses.ts";
import type { Database, Transaction } from "./database.ts";

export function getNextAuditId({ sql }: Database): number {
  return sql.exec<{ id: number }>("SELECT coalesce(max(id), 0) + 1 AS id FROM audit").one().id;
}

/** Called by every mutation that writes, and again for each rollout transition that it causes. */
export function writeAuditEntry(tx: Transaction, action: string, target: string, detail: object = {}): void {
  const entry = [getNextAuditId(tx), tx.now, tx.actor, action, target, JSON.stringify(detail)];
  tx.sql.exec("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?)", ...entry);
}

export function listAudit({ sql }: Database, { cursor = Number.MAX_SAFE_INTEGER, limit }: LogQuery): Page<AuditEntry> {
  const rows = sql.exec<Omit<AuditEntry, "detail"> & { detail: string }>(
    "SELECT * FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?",
    cursor,
    limit + 1,
  );
  return buildPage(
    rows.toArray().map((row) => ({ ...row, detail: JSON.parse(row.detail) })),
    limit,
    ({ id }) => id,
  );
}
