import { DurableObject } from "cloudflare:workers";
import { CountBoundedDeduplicator } from "../storage/batch-deduplication.ts";
import { applyMigrations } from "../storage/migrations.ts";
import {
  type ExportCursor,
  type ExportSchema,
  type TableChunk,
  TableExporter,
  type TablePage,
} from "../storage/table-export.ts";
import { type MetricsBatch, mergeMetricValues } from "./metrics-batch.ts";
import { formatPrometheusText } from "./prometheus.ts";
import { addBatchTraffic, type ClusterTraffic, sumRecentTraffic, type TrafficByMinute } from "./recent-traffic.ts";

// In `totals`, `place` is a `MetricsBatch` label key and `figures` is its `MetricValues` as JSON.
const MIGRATIONS = [
  "CREATE TABLE totals (place TEXT PRIMARY KEY, figures TEXT NOT NULL) WITHOUT ROWID",
  "CREATE TABLE batches (serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)",
];
const EXPORT_SCHEMA: ExportSchema = { tables: { totals: ["place"] } };
/** 15 minutes of batches from 1,000 busy isolates. */
const MAX_BATCH_IDS = 180_000;

/** The sum of all isolates' metrics. No request waits for it. */
export class Metrics extends DurableObject<unknown> {
  readonly #exporter = new TableExporter(this.ctx.storage, EXPORT_SCHEMA);
  readonly #deduplicator = new CountBoundedDeduplicator(this.ctx.storage, MAX_BATCH_IDS);

  constructor(state: DurableObjectState, env: unknown) {
    super(state, env);
    applyMigrations(state.storage, MIGRATIONS);
  }

  /** A repeated `id` changes nothing. */
  recordBatch(id: string, batch: MetricsBatch): void {
    const { sql } = this.ctx.storage;
    this.#deduplicator.applyOnce(id, () => {
      for (const [labelKey, values] of batch) {
        const [row] = sql.exec<{ figures: string }>("SELECT figures FROM totals WHERE place = ?", labelKey);
        const total = mergeMetricValues(row ? JSON.parse(row.figures) : {}, values);
        sql.exec("REPLACE INTO totals VALUES (?, ?)", labelKey, JSON.stringify(total));
      }
      this.ctx.storage.kv.put("recent", addBatchTraffic(this.#trafficByMinute, batch, Date.now()));
    });
  }

  getRecentTraffic(): Map<string, ClusterTraffic> {
    return sumRecentTraffic(this.#trafficByMinute, Date.now());
  }

  getPrometheusText(): string {
    const rows = this.ctx.storage.sql.exec<{ place: string; figures: string }>("SELECT place, figures FROM totals");
    return formatPrometheusText(new Map(rows.toArray().map(({ place, figures }) => [place, JSON.parse(figures)])));
  }

  /** Whether any tenant has used a token. */
  hasUsage(): boolean {
    const query = `SELECT 1 FROM totals WHERE figures ->> '$.prompt_tokens_total.""' > 0 LIMIT 1`;
    return this.ctx.storage.sql.exec(query).toArray().length > 0;
  }

  exportPage(after: ExportCursor | undefined): TablePage {
    return this.#exporter.readPage(after);
  }

  importChunk(chunk: TableChunk): void {
    this.#exporter.writeChunk(chunk);
  }

  clear(): void {
    this.#exporter.clear();
  }

  get #trafficByMinute(): TrafficByMinute {
    return this.ctx.storage.kv.get<TrafficByMinute>("recent") ?? new Map();
  }
}
