import { DurableObject } from "cloudflare:workers";
import pTimeout from "p-timeout";
import { logStoreError } from "../runtime/rpc.ts";
import { CountBoundedDeduplicator } from "../storage/batch-deduplication.ts";
import { applyMigrations } from "../storage/migrations.ts";
import {
  type ExportCursor,
  type ExportSchema,
  KV_TABLE_NAME,
  type TableChunk,
  TableExporter,
  type TablePage,
} from "../storage/table-export.ts";
import { type AnalysisResults, MAX_POINTS, type Verdict } from "./analysis-results.ts";
import { type AnalyzerState, createAnalyzerState } from "./analyzer-state.ts";
import { CanaryAnalyzer } from "./canary-analyzer.ts";
import type { AnalysisSpec, VerdictUpdate } from "./control-messages.ts";
import type { SampleBatch } from "./sample.ts";
import { migrateAnalyzerState, type StoredAnalyzerState } from "./state-migration.ts";

const MIGRATIONS = [
  `CREATE TABLE batches (serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
   CREATE TABLE seen (serial INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, value REAL NOT NULL);
   CREATE TABLE timeline (serial INTEGER PRIMARY KEY, body TEXT NOT NULL);`,
];

const ANALYSIS_KEY = "trial";
const PENDING_UPDATE_KEY = "report";
const EXPORT_SCHEMA: ExportSchema = {
  values: [ANALYSIS_KEY, PENDING_UPDATE_KEY],
  tables: { seen: ["serial"], timeline: ["serial"] },
};

/** A step can last indefinitely, when paused or as a shadow, so both tables need a bound. */
const MAX_BATCH_IDS = 200_000;
const MAX_SEEN_ROWS = 2_000_000;
const INITIAL_POINT_INTERVAL_MS = 1000;
/** Each shadow sample is paired with a stable one. */
const SHADOW_TRAFFIC_FRACTION = 0.5;
const RETRY_DELAY_MS = 2000;

interface Analysis {
  spec: AnalysisSpec;
  state: AnalyzerState;
  /** The finding of the latest verdict update. */
  finding: Verdict["finding"];
  updateCount: number;
  lastPointAt: number;
  pointIntervalMs: number;
}

/** `Analysis` under its stored field names. */
interface StoredAnalysis {
  briefing: AnalysisSpec;
  evidence: StoredAnalyzerState;
  finding: Verdict["finding"];
  reports: number;
  pointAt: number;
  pointGapMs: number;
}

/** The control object's method that an analysis calls. */
export interface VerdictReceiver extends Rpc.DurableObjectBranded {
  report(update: VerdictUpdate): Promise<void>;
}

interface AnalysisEnv {
  CONTROL: DurableObjectNamespace<VerdictReceiver>;
}

/** One rollout's analysis. It calls the control object only when the finding changes or a tenant is excluded. */
export class Jury extends DurableObject<unknown> {
  readonly #exporter = new TableExporter(this.ctx.storage, EXPORT_SCHEMA);
  readonly #deduplicator = new CountBoundedDeduplicator(this.ctx.storage, MAX_BATCH_IDS);
  readonly #sql: SqlStorage;
  readonly #kv: SyncKvStorage;

  constructor(state: DurableObjectState, env: unknown) {
    super(state, env);
    applyMigrations(state.storage, MIGRATIONS);
    this.#sql = state.storage.sql;
    this.#kv = state.storage.kv;
  }

  /** A repeated or outdated `spec` changes nothing. */
  updateSpec(spec: AnalysisSpec): void {
    this.ctx.storage.transactionSync(() => {
      const analysis = this.#loadAnalysis();
      if (!analysis) return this.#saveAnalysis(createAnalysis(spec));
      if (analysis.spec.isOver || (!spec.isOver && spec.step <= analysis.spec.step)) return;
      const analyzer = this.#createAnalyzer(analysis.state);
      this.#addTimelinePoint(analysis, analyzer);
      if (spec.isOver) {
        this.#sql.exec("DELETE FROM seen");
        this.#deduplicator.clearIds();
      } else analyzer.startNextStep();
      const finding = analysis.finding === "worse" ? "worse" : "undecided";
      this.#saveAnalysis({ ...analysis, spec, finding });
    });
  }

  /** A repeated `batchId` changes nothing. */
  async addSamples(batchId: string, batch: SampleBatch): Promise<void> {
    const analysis = this.#loadAnalysis();
    // Samples from another traffic percentage would invalidate the e-process's null hypothesis.
    if (!analysis || analysis.spec.isOver || analysis.finding === "worse" || batch.percent !== analysis.spec.percent)
      return;
    if (this.#deduplicator.applyOnce(batchId, () => this.#analyzeBatch(analysis, batch)))
      await this.#sendPendingUpdate();
  }

  getResults(): AnalysisResults {
    const analyzer = this.#createAnalyzer(this.#loadAnalysis()?.state ?? createAnalyzerState());
    const points = this.#sql.exec<{ body: string }>("SELECT body FROM timeline ORDER BY serial");
    return {
      ruling: analyzer.getVerdict(),
      summary: analyzer.getSummary(),
      timeline: Array.from(points, ({ body }) => JSON.parse(body)),
    };
  }

  exportPage(after: ExportCursor | undefined): TablePage {
    return this.#exporter.readPage(after);
  }

  async importChunk(chunk: TableChunk): Promise<void> {
    // Key-value rows come first in an export. Rows left by an interrupted import may belong to an earlier step.
    if (chunk.table === KV_TABLE_NAME) this.#exporter.clear();
    this.#exporter.writeChunk(chunk);
    if (this.#kv.get(PENDING_UPDATE_KEY)) await this.ctx.storage.setAlarm(Date.now() + RETRY_DELAY_MS);
  }

  override alarm(): Promise<void> {
    return this.#sendPendingUpdate();
  }

  /** Returns whether it stored a verdict update to send. */
  #analyzeBatch(analysis: Analysis, { percent, samples, activeTenants }: SampleBatch): boolean {
    const { kind, model, rolloutId, step } = analysis.spec;
    const analyzer = this.#createAnalyzer(analysis.state);
    const { excludedTenants } = analysis.state;
    const previousExclusionCount = excludedTenants.length;
    analyzer.addSamples(
      samples,
      kind === "shadow" ? SHADOW_TRAFFIC_FRACTION : percent / 100,
      Date.now(),
      activeTenants,
    );
    this.#sql.exec("DELETE FROM seen WHERE serial <= (SELECT max(serial) FROM seen) - ?", MAX_SEEN_ROWS);
    if (Date.now() >= analysis.lastPointAt + analysis.pointIntervalMs) this.#addTimelinePoint(analysis, analyzer);

    const ruling = analyzer.getVerdict();
    const hasUpdate = ruling.finding !== analysis.finding || excludedTenants.length > previousExclusionCount;
    if (hasUpdate)
      this.#kv.put<VerdictUpdate>(PENDING_UPDATE_KEY, {
        model,
        rolloutId,
        step,
        serial: ++analysis.updateCount,
        ruling,
        excludedTenants,
      });
    this.#saveAnalysis({ ...analysis, finding: ruling.finding });
    return hasUpdate;
  }

  #loadAnalysis(): Analysis | undefined {
    const stored = this.#kv.get<StoredAnalysis>(ANALYSIS_KEY);
    return (
      stored && {
        spec: stored.briefing,
        state: migrateAnalyzerState(stored.evidence, Date.now()),
        finding: stored.finding,
        updateCount: stored.reports,
        lastPointAt: stored.pointAt,
        pointIntervalMs: stored.pointGapMs,
      }
    );
  }

  #saveAnalysis(analysis: Analysis): void {
    this.#kv.put<StoredAnalysis>(ANALYSIS_KEY, {
      briefing: analysis.spec,
      evidence: analysis.state,
      finding: analysis.finding,
      reports: analysis.updateCount,
      pointAt: analysis.lastPointAt,
      pointGapMs: analysis.pointIntervalMs,
    });
  }

  #createAnalyzer(state: AnalyzerState): CanaryAnalyzer {
    const sql = this.#sql;
    return new CanaryAnalyzer(state, {
      get: (key) => sql.exec<{ value: number }>("SELECT value FROM seen WHERE key = ?", key).toArray()[0]?.value,
      set: (key, value) => void sql.exec("INSERT OR REPLACE INTO seen (key, value) VALUES (?, ?)", key, value),
      clear: () => void sql.exec("DELETE FROM seen"),
    });
  }

  /** At `MAX_POINTS`, deletes every other point and doubles `pointIntervalMs`. */
  #addTimelinePoint(analysis: Analysis, analyzer: CanaryAnalyzer): void {
    if (this.#sql.exec<{ points: number }>("SELECT count(*) AS points FROM timeline").one().points >= MAX_POINTS) {
      this.#sql.exec(`DELETE FROM timeline WHERE serial IN (
        SELECT serial FROM (SELECT serial, row_number() OVER (ORDER BY serial) AS position FROM timeline) WHERE position % 2 = 0)`);
      analysis.pointIntervalMs *= 2;
    }
    analysis.lastPointAt = Date.now();
    const point = {
      at: new Date(analysis.lastPointAt).toISOString(),
      percent: analysis.spec.percent,
      summary: analyzer.getSummary(),
    };
    this.#sql.exec("INSERT INTO timeline (body) VALUES (?)", JSON.stringify(point));
  }

  async #sendPendingUpdate(): Promise<void> {
    const [analysis, update] = [this.#loadAnalysis(), this.#kv.get<VerdictUpdate>(PENDING_UPDATE_KEY)];
    if (!analysis || !update) return;
    // Set before any other await, so that it commits with the pending update and a crash cannot lose the retry.
    await this.ctx.storage.setAlarm(Date.now() + RETRY_DELAY_MS);
    try {
      const control = (this.env as AnalysisEnv).CONTROL.getByName(analysis.spec.control);
      await pTimeout(control.report(update), { milliseconds: RETRY_DELAY_MS });
      if (this.#kv.get<VerdictUpdate>(PENDING_UPDATE_KEY)?.serial === update.serial)
        this.#kv.delete(PENDING_UPDATE_KEY);
    } catch (error) {
      logStoreError(error);
    }
  }
}

function createAnalysis(spec: AnalysisSpec): Analysis {
  return {
    spec,
    state: createAnalyzerState(),
    finding: "undecided",
    updateCount: 0,
    lastPointAt: 0,
    pointIntervalMs: INITIAL_POINT_INTERVAL_MS,
  };
}
