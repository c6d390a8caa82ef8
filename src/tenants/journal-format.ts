// The usage journal of `sluice serve`: one JSON entry per line.
import * as z from "zod";
import { USAGE_COUNT_FIELDS, type UsageRow } from "./usage-counts.ts";

/** `row` has the running totals in its batch, not a delta, so an entry may be repeated and an older one may be lost. */
export interface RowEntry {
  /** Increases with each entry. For one row of one batch, the highest wins. */
  sequence: number;
  batchId: string;
  tenantId: string;
  row: UsageRow;
}

/** The ledger has this batch. A ledger deduplicates only recent batch ids, so an old batch must not be replayed. */
export interface RecordedEntry {
  recordedBatchId: string;
}

export interface JournalBatch {
  id: string;
  tenantId: string;
  rows: UsageRow[];
}

const dimensionsSchema = z.object({ day: z.string(), keyId: z.string(), model: z.string(), version: z.string() });
const entrySchema = z.union([
  z.object({
    sequence: z.int(),
    batchId: z.string(),
    tenantId: z.string(),
    row: dimensionsSchema.extend(Object.fromEntries(USAGE_COUNT_FIELDS.map((count) => [count, z.number()]))),
  }),
  z.object({ recordedBatchId: z.string() }),
]);

/** The batches in `text` that are not marked as recorded. The order of the lines does not matter. */
export function parseJournal(text: string): JournalBatch[] {
  const recordedIds = new Set<string>();
  const latestEntries = new Map<string, RowEntry>();
  for (const entry of text.split(/\n+/).flatMap(parseLine)) {
    if ("recordedBatchId" in entry) recordedIds.add(entry.recordedBatchId);
    else {
      const { day, keyId, model, version } = entry.row;
      const key = JSON.stringify([entry.batchId, day, keyId, model, version]);
      if (entry.sequence > (latestEntries.get(key)?.sequence ?? -1)) latestEntries.set(key, entry);
    }
  }
  const batches = new Map<string, JournalBatch>();
  for (const { batchId: id, tenantId, row } of latestEntries.values()) {
    if (recordedIds.has(id)) continue;
    const batch = batches.get(id) ?? { id, tenantId, rows: [] };
    batch.rows.push(row);
    batches.set(id, batch);
  }
  return [...batches.values()];
}

/** Skips a partial line, which is what a kill or a full disk leaves of an interrupted write. */
function parseLine(line: string): (RowEntry | RecordedEntry)[] {
  try {
    return [entrySchema.parse(JSON.parse(line)) as RowEntry | RecordedEntry];
  } catch {
    return [];
  }
}
