import { DurableObject } from "cloudflare:workers";
import { AgeBoundedDeduplicator } from "../storage/batch-deduplication.ts";
import { applyMigrations } from "../storage/migrations.ts";
import {
  type ExportCursor,
  type ExportSchema,
  type TableChunk,
  TableExporter,
  type TablePage,
} from "../storage/table-export.ts";
import type { JournalBatch } from "./journal-format.ts";
import type { ReserveRequest, ReserveResponse, UsageBatch } from "./ledger-messages.ts";
import { registerLedger } from "./ledger-registration.ts";
import { getMonth, RateLimiter } from "./rate-limiter.ts";
import type { KeyValueStore } from "./sliding-window.ts";
import { USAGE_COUNT_FIELDS, type UsageCounts, type UsageDimensions } from "./usage-counts.ts";

const MIGRATIONS = [
  `CREATE TABLE usage (
     day TEXT, keyId TEXT, model TEXT, version TEXT,
     requests INTEGER NOT NULL, estimatedRequests INTEGER NOT NULL, promptTokens INTEGER NOT NULL,
     cachedTokens INTEGER NOT NULL, completionTokens INTEGER NOT NULL, reasoningTokens INTEGER NOT NULL,
     nanoUsd INTEGER NOT NULL,
     PRIMARY KEY (day, keyId, model, version)
   ) WITHOUT ROWID;
   CREATE TABLE batches (day INTEGER, id TEXT, PRIMARY KEY (day, id)) WITHOUT ROWID`,
];

const DIMENSIONS = ["day", "keyId", "model", "version"] as const;
const EXPORT_SCHEMA: ExportSchema = { tables: { usage: [...DIMENSIONS] } };
const COLUMNS = [...DIMENSIONS, ...USAGE_COUNT_FIELDS];
const ADD_USAGE = `INSERT INTO usage (${COLUMNS}) VALUES (${COLUMNS.map(() => "?")})
  ON CONFLICT DO UPDATE SET ${USAGE_COUNT_FIELDS.map((count) => `${count} = ${count} + excluded.${count}`)}`;

/** A client gets its response before the ledger gets the release, so its next request can arrive this much earlier. */
const RELEASE_LAG_MS = 100;

/** One tenant's usage, and the state of its limits. */
export class Ledger extends DurableObject<unknown> {
  readonly #exporter = new TableExporter(this.ctx.storage, EXPORT_SCHEMA);
  readonly #deduplicator = new AgeBoundedDeduplicator(this.ctx.storage);
  /** Loaded on first use, so never for a tenant without limits. */
  #cachedLimiter: RateLimiter | undefined;
  /** Caches the sum of `nanoUsd` in the usage table, which each reservation needs. */
  readonly #spentByMonth = new Map<string, number>();

  constructor(state: DurableObjectState, env: unknown) {
    super(state, env);
    applyMigrations(state.storage, MIGRATIONS);
    // Runs before any RPC, so that a usage report after the first write includes this ledger.
    void state.blockConcurrencyWhile(() => registerLedger(state, env));
  }

  override alarm(): Promise<void> {
    return registerLedger(this.ctx, this.env);
  }

  async reserve(request: ReserveRequest): Promise<ReserveResponse> {
    const decision = this.#limiter.reserve(request, Date.now());
    if (!decision.isBlockedByInFlight) return decision;
    await scheduler.wait(RELEASE_LAG_MS);
    return this.#limiter.reserve(request, Date.now());
  }

  /** Changes nothing if `id` was recorded today or yesterday. */
  // Keep this name: during a deploy, isolates of the previous release still call it to report usage.
  record(id: string, batch: UsageBatch): void {
    if (batch.rows.length === 0) {
      // A release is idempotent. It must prune no ids, since no journal write has preceded it to mark them as recorded.
      this.#limiter.commitUsage(batch, Date.now());
      return;
    }
    this.#resetCachesOnError(() => this.#deduplicator.applyOnce(id, () => this.#addBatch(batch)));
  }

  /** Records the batches whose ids it does not have, from any day. It prunes no ids, so a replay can be repeated. */
  replayJournal(batches: JournalBatch[]): void {
    this.#resetCachesOnError(() =>
      this.#deduplicator.replayBatches(batches, ({ rows }) => this.#addBatch({ rows, released: [], limited: false })),
    );
  }

  /** The sums over the days `from` to `to`, both included, with a row for each value of the fields in `groupBy`. */
  getUsage(from: string, to: string, groupBy: (keyof UsageDimensions)[]): (Partial<UsageDimensions> & UsageCounts)[] {
    const groups = DIMENSIONS.filter((column) => groupBy.includes(column));
    const sums = USAGE_COUNT_FIELDS.map((count) => `SUM(${count}) AS ${count}`);
    const grouping = groups.length > 0 ? `GROUP BY ${groups}` : "";
    const query = `SELECT ${[...groups, ...sums]} FROM usage WHERE day BETWEEN ? AND ? ${grouping} HAVING COUNT(*) > 0`;
    return this.ctx.storage.sql.exec<UsageCounts>(query, from, to).toArray();
  }

  exportPage(after: ExportCursor | undefined): TablePage {
    return this.#exporter.readPage(after);
  }

  importChunk(chunk: TableChunk): void {
    this.#spentByMonth.clear();
    this.#exporter.writeChunk(chunk);
  }

  get #limiter(): RateLimiter {
    const { kv } = this.ctx.storage;
    this.#cachedLimiter ??= new RateLimiter({
      buckets: createPrefixedStore(kv, "bucket:"),
      reservations: createPrefixedStore(kv, "hold:"),
      getSpentNanoUsd: (month) => this.#getSpentNanoUsd(month),
    });
    return this.#cachedLimiter;
  }

  #addBatch(batch: UsageBatch): void {
    for (const row of batch.rows) {
      this.ctx.storage.sql.exec(ADD_USAGE, ...COLUMNS.map((column) => row[column]));
      const month = getMonth(row.day);
      const spent = this.#spentByMonth.get(month);
      if (spent !== undefined) this.#spentByMonth.set(month, spent + row.nanoUsd);
    }
    if (batch.limited) this.#limiter.commitUsage(batch, Date.now());
  }

  #resetCachesOnError(runTransaction: () => void): void {
    try {
      runTransaction();
    } catch (error) {
      // The transaction was rolled back, so the in-memory state is ahead of storage.
      this.#cachedLimiter = undefined;
      this.#spentByMonth.clear();
      throw error;
    }
  }

  #getSpentNanoUsd(month: string): number {
    const spent = this.#spentByMonth.get(month) ?? this.getUsage(`${month}-01`, `${month}-31`, [])[0]?.nanoUsd ?? 0;
    this.#spentByMonth.set(month, spent);
    return spent;
  }
}

function createPrefixedStore<Value>(kv: SyncKvStorage, prefix: string): KeyValueStore<Value> {
  return {
    entries: () => [...kv.list<Value>({ prefix })].map(([key, value]) => [key.slice(prefix.length), value]),
    set: (key, value) => kv.put(prefix + key, value),
    delete: (key) => kv.delete(prefix + key),
  };
}
