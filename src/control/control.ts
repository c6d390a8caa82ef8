import { DurableObject } from "cloudflare:workers";
import type { Snapshot } from "../config/snapshot.ts";
import { generateEncryptionKey } from "../core/reasoning-cipher.ts";
import type { VerdictUpdate } from "../rollouts/control-messages.ts";
import type { VerdictReceiver } from "../rollouts/rollout-analysis.ts";
import { applyMigrations } from "../storage/migrations.ts";
import { TableExporter } from "../storage/table-export.ts";
import { deliverAnalysisSpecs, hasQueuedAnalysisSpecs } from "./analysis-spec-outbox.ts";
import { createUnfinishedImportError, isImporting } from "./backup.ts";
import { buildSnapshot, getRevision } from "./catalog.ts";
import { type Database, EXPORT_SCHEMA, MIGRATIONS, type Transaction } from "./database.ts";
import type { ControlEnv } from "./env.ts";
import { deliverKeys, getNextSequence, hasQueuedKeys } from "./key-outbox.ts";
import { registerLedger } from "./ledgers.ts";
import {
  IMPORT_MUTATIONS,
  MUTATIONS,
  type MutationName,
  QUERIES,
  type QueryName,
  type RpcResult,
  toClientError,
} from "./operations.ts";
import { getNextStepTime } from "./rollout-store.ts";
import { ANALYZER_ACTOR, advanceDueRollouts, applyVerdictUpdate } from "./rollouts.ts";
import { deliverWebhookEvents, getNextWebhookTime } from "./webhook.ts";

const OUTBOX_RETRY_DELAY_MS = 2000;
/** `stepSeconds` is unbounded, but an alarm's time is not. */
const MAX_ALARM_DELAY_MS = 24 * 3_600_000;

/** The source of truth for the catalog, tenants, keys and rollouts. Requests read only cached copies of its data. */
export class Control extends DurableObject<ControlEnv> implements VerdictReceiver {
  readonly #db: Database;
  #activeKeyDeliveryCount = 0;

  constructor(state: DurableObjectState, env: ControlEnv) {
    super(state, env);
    applyMigrations(state.storage, MIGRATIONS);
    if (!state.storage.kv.get("sealKey")) state.storage.kv.put("sealKey", generateEncryptionKey());
    this.#db = {
      sql: state.storage.sql,
      kv: state.storage.kv,
      exporter: new TableExporter(state.storage, EXPORT_SCHEMA),
      env,
    };
  }

  snapshot(knownRevision: number | undefined): Snapshot | undefined {
    return knownRevision === getRevision(this.#db) ? undefined : buildSnapshot(this.#db);
  }

  query(name: QueryName, input: never): RpcResult {
    return runOperation(() => QUERIES[name](this.#db, input));
  }

  async mutate(name: MutationName, input: never, actor: string): Promise<RpcResult> {
    const result = runOperation(() => {
      if (isImporting(this.#db) && !(name in IMPORT_MUTATIONS)) throw createUnfinishedImportError();
      return this.#runTransaction(actor, (tx) => MUTATIONS[name](tx, input));
    });
    if (!("value" in result)) return result;
    await this.#flushOutboxes();
    return { ...result, isPending: !(await this.#deliverKeys()) };
  }

  async report(update: VerdictUpdate): Promise<void> {
    // The analyzer retries the update.
    if (isImporting(this.#db)) throw createUnfinishedImportError();
    this.#runTransaction(ANALYZER_ACTOR, (tx) => applyVerdictUpdate(tx, update));
    await this.#flushOutboxes();
  }

  registerLedger(tenantId: string): void {
    registerLedger(this.#db, tenantId);
  }

  override async alarm(): Promise<void> {
    if (!isImporting(this.#db)) this.#runTransaction(ANALYZER_ACTOR, advanceDueRollouts);
    await this.#flushOutboxes();
    if (this.#activeKeyDeliveryCount === 0) await this.#deliverKeys();
  }

  #runTransaction<Value>(actor: string, operation: (tx: Transaction) => Value): Value {
    const tx = { ...this.#db, id: getNextSequence(this.#db), actor, now: new Date().toISOString() };
    return this.ctx.storage.transactionSync(() => operation(tx));
  }

  /** Delivers the queued analysis specs and webhook events. Does not wait for the webhook. */
  async #flushOutboxes(): Promise<void> {
    if (isImporting(this.#db)) return;
    this.ctx.waitUntil(deliverWebhookEvents(this.#db).finally(() => this.#setAlarm()));
    // Set before any other await, so the alarm is committed with the mutation and a crash cannot leave an outbox
    // undelivered.
    await this.#setAlarm();
    await deliverAnalysisSpecs(this.#db);
  }

  async #deliverKeys(): Promise<boolean> {
    if (!hasQueuedKeys(this.#db)) return true;
    this.#activeKeyDeliveryCount++;
    return deliverKeys(this.#db).finally(() => this.#activeKeyDeliveryCount--);
  }

  /** A Durable Object has one alarm, so it is set to the earliest due time. */
  async #setAlarm(): Promise<void> {
    const db = this.#db;
    const retryAt = hasQueuedKeys(db) || hasQueuedAnalysisSpecs(db) ? Date.now() + OUTBOX_RETRY_DELAY_MS : Infinity;
    const dueAt = Math.min(retryAt, getNextStepTime(db), getNextWebhookTime(db));
    if (dueAt < Infinity)
      await this.ctx.storage.setAlarm(Math.min(Math.max(dueAt, Date.now()), Date.now() + MAX_ALARM_DELAY_MS));
  }
}

function runOperation(operation: () => unknown): RpcResult {
  try {
    return { value: operation() };
  } catch (error) {
    const clientError = toClientError(error);
    if (!clientError) throw error;
    return { error: { kind: clientError.kind, message: clientError.message } };
  }
}
