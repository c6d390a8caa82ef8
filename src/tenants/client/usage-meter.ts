import type { Price } from "../../config/schema.ts";
import { createEmptyUsage, type Usage } from "../../core/events.ts";
import type { Batch } from "../../runtime/batch-queue.ts";
import type { WorkerContext } from "../../runtime/context.ts";
import type { ApiKeyRecord } from "../keys.ts";
import {
  computeUsageCounts,
  formatDay,
  USAGE_COUNT_FIELDS,
  type UsageCounts,
  type UsageDimensions,
  type UsageRow,
} from "../usage-counts.ts";
import type { LedgerBindings, LedgerClient, PendingUsage } from "./ledger-client.ts";

export interface BillingTarget {
  model: string;
  version: string;
  price: Price | undefined;
}

const ZERO_COUNTS = computeUsageCounts(createEmptyUsage(), undefined);

/** Charges one request to its tenant, without delaying the response. */
export class UsageMeter {
  readonly #context: WorkerContext<LedgerBindings>;
  readonly #ledgers: LedgerClient;
  readonly #key: ApiKeyRecord;
  /** All charges use the day on which the request began, so that a correction lands in the row that it corrects. */
  readonly #day = formatDay(Date.now());
  #target: BillingTarget | undefined;
  #charged: UsageCounts = ZERO_COUNTS;
  /** Holds the latest charge. */
  #latestUsage: PendingUsage | undefined;

  constructor(context: WorkerContext<LedgerBindings>, ledgers: LedgerClient, key: ApiKeyRecord) {
    this.#context = context;
    this.#ledgers = ledgers;
    this.#key = key;
  }

  get nanoUsd(): number {
    return this.#charged.nanoUsd;
  }

  /** Refunds whatever was charged for the previous target. */
  setTarget(target: BillingTarget): void {
    this.charge(createEmptyUsage());
    this.#target = target;
  }

  /** `usage` is the request's total so far. The difference from the previous call is queued for the ledger. */
  charge(usage: Usage): void {
    if (!this.#target) return;
    const { model, version, price } = this.#target;
    const total = computeUsageCounts(usage, price);
    if (USAGE_COUNT_FIELDS.every((field) => total[field] === this.#charged[field])) return;
    const { id, payload } = this.#getOpenBatch();
    const row = getRow(payload, { day: this.#day, keyId: this.#key.keyId, model, version });
    for (const field of USAGE_COUNT_FIELDS) row[field] += total[field] - this.#charged[field];
    this.#charged = total;
    this.#latestUsage = payload;
    this.#ledgers.journal?.append(id, this.#key.tenant.id, row);
  }

  /**
   * Sends the charges now, as a tenant with limits needs, and releases a reservation in the same batch.
   * Returns false if the ledger has not confirmed the latest charge.
   */
  async flush(releasedReservationId?: string): Promise<boolean> {
    if (releasedReservationId || !this.#isRecorded) {
      const { payload } = this.#getOpenBatch();
      payload.hasLimits = true;
      if (releasedReservationId) payload.releasedReservationIds.push(releasedReservationId);
      await this.#ledgers.usageQueue.flush(this.#context.env, this.#key.tenant.id);
    }
    return this.#isRecorded;
  }

  get #isRecorded(): boolean {
    return this.#latestUsage?.isRecorded ?? true;
  }

  #getOpenBatch(): Batch<PendingUsage> {
    return this.#ledgers.usageQueue.getOpenBatch(this.#context, this.#key.tenant.id);
  }
}

function getRow({ rows }: PendingUsage, dimensions: UsageDimensions): UsageRow {
  const key = JSON.stringify(dimensions);
  const row = rows.get(key) ?? { ...dimensions, ...ZERO_COUNTS };
  rows.set(key, row);
  return row;
}
