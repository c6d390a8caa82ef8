// The control object's operations for export and import.

import { GatewayError } from "../core/errors.ts";
import type { ExportCursor, TableChunk, TablePage } from "../storage/table-export.ts";
import { getNextAuditId } from "./audit.ts";
import { incrementRevision } from "./catalog.ts";
import { type ChecksumPosition, computeDigest, START_POSITION } from "./contract/export-format.ts";
import type { Database, Transaction } from "./database.ts";
import { advanceSequenceBase, queueAllKeys } from "./key-outbox.ts";

/** The last imported line. It is kept after completion, so that importing the same file again is a no-op. */
export interface ImportProgress extends ChecksumPosition {
  source: string;
  isDone: boolean;
}

export function getImportProgress({ kv }: Database): ImportProgress | undefined {
  return kv.get("import");
}

export function isImporting(db: Database): boolean {
  return getImportProgress(db)?.isDone === false;
}

export function createUnfinishedImportError(): GatewayError {
  return new GatewayError("conflict", "An import is unfinished. Run it again, with an export of the same gateway.");
}

export function createNotEmptyError(cause: string): GatewayError {
  return new GatewayError("conflict", `An import requires an empty gateway, and this one ${cause}.`);
}

/** `source` identifies the gateway that wrote an export. */
export function beginExport(db: Database): { source: string; change: number } {
  if (isImporting(db)) throw createUnfinishedImportError();
  return { source: computeDigest(`source ${db.kv.get("sealKey")}`), change: getNextAuditId(db) };
}

/** Throws if a mutation was committed since `beginExport`, because the exported rows would be inconsistent. */
export function readExportPage(
  db: Database,
  { change, after }: { change: number; after: ExportCursor | undefined },
): TablePage {
  if (isImporting(db) || getNextAuditId(db) !== change)
    throw new GatewayError(
      "conflict",
      "The config, a tenant, a key or a rollout changed during the export. Export again.",
    );
  return db.exporter.readPage(after);
}

/** Clears the database. An unfinished import restarts from its first line. */
export function beginImport(tx: Transaction, source: string): void {
  const previousImport = getImportProgress(tx);
  if (previousImport?.isDone) throw createNotEmptyError("has already completed an import");
  // The ledgers may contain rows of the earlier file, which only an export of the same gateway overwrites.
  if (previousImport && previousImport.source !== source) throw createUnfinishedImportError();
  if (!previousImport) {
    const [change] = tx.sql.exec("SELECT action FROM audit WHERE actor != 'launcher' LIMIT 1").toArray();
    if (change) throw createNotEmptyError(`has ${change.action} in its audit log`);
    queueAllKeys(tx);
  }
  const sealKey = tx.kv.get("sealKey");
  tx.exporter.clear();
  tx.kv.put("sealKey", sealKey);
  advanceSequenceBase(tx);
  incrementRevision(tx);
  tx.kv.put<ImportProgress>("import", { ...START_POSITION, source, isDone: false });
}

/**
 * Stores the control object's `chunks` of a batch, after its other rows. Keys become valid when the import completes.
 */
export function advanceImport(
  tx: Transaction,
  { from, to, chunks }: { from: ChecksumPosition; to: ImportProgress; chunks: TableChunk[] },
): void {
  if (getImportProgress(tx)?.sum !== from.sum)
    throw new GatewayError("conflict", "Another import is running at the same time.");
  for (const chunk of chunks) tx.exporter.writeChunk(chunk);
  tx.kv.put("import", to);
  if (!to.isDone) return;
  queueAllKeys(tx);
  advanceSequenceBase(tx);
  incrementRevision(tx);
}
