import QuickLRU from "quick-lru";
import { BatchQueue } from "../../runtime/batch-queue.ts";
import { INTERVALS } from "../../runtime/intervals.ts";
import { isOverloaded, logStoreError, withRpcTimeout } from "../../runtime/rpc.ts";
import type { Ledger } from "../ledger.ts";
import type { ReserveRequest, ReserveResponse } from "../ledger-messages.ts";
import type { UsageRow } from "../usage-counts.ts";
import type { UsageJournal } from "./usage-journal.ts";

export interface LedgerBindings {
  LEDGERS: DurableObjectNamespace<Ledger>;
}

/** One tenant's usage that its ledger has yet to receive. */
export interface PendingUsage {
  rows: Map<string, UsageRow>;
  releasedReservationIds: string[];
  hasLimits: boolean;
  isRecorded: boolean;
}

const TENANT_CACHE_OPTIONS = { maxSize: 5000, maxAge: 60_000 };

/** An isolate's connection to all ledgers, with what it has learned from their responses. */
export class LedgerClient {
  /** Set under `sluice serve`. */
  journal: UsageJournal | undefined;
  /** By tenant id. */
  readonly usageQueue = new BatchQueue<LedgerBindings, PendingUsage>({
    flushIntervalMs: INTERVALS.usageFlushMs,
    createPayload: () => ({ rows: new Map(), releasedReservationIds: [], hasLimits: false, isRecorded: false }),
    send: async (env, tenantId, { id, payload }) => {
      const { rows, releasedReservationIds: released, hasLimits: limited } = payload;
      await env.LEDGERS.getByName(tenantId).record(id, { rows: [...rows.values()], released, limited });
      payload.isRecorded = true;
      this.journal?.markRecorded(id);
    },
  });
  readonly #nearLimitTenants = new QuickLRU<string, true>(TENANT_CACHE_OPTIONS);
  readonly #failClosedTenants = new QuickLRU<string, true>(TENANT_CACHE_OPTIONS);

  /** Returns undefined if the ledger is unreachable. */
  async reserve(env: LedgerBindings, tenantId: string, request: ReserveRequest): Promise<ReserveResponse | undefined> {
    try {
      const response = await withRpcTimeout(env.LEDGERS.getByName(tenantId).reserve(request));
      if (response.rejection) this.#failClosedTenants.set(tenantId, true);
      if (response.rejection || response.isNearLimit) this.#nearLimitTenants.set(tenantId, true);
      else if (request.action === "reserve") this.#nearLimitTenants.delete(tenantId);
      return response;
    } catch (error) {
      logStoreError(error);
      if (isOverloaded(error)) this.#failClosedTenants.set(tenantId, true);
      return undefined;
    }
  }

  /** Whether the tenant's last request was rejected, or may have used up a limit. */
  isNearLimit(tenantId: string): boolean {
    return this.#nearLimitTenants.has(tenantId);
  }

  /** True if the tenant was rate limited or its ledger overloaded in the last 60 s. It must not gain from an outage. */
  shouldFailClosed(tenantId: string): boolean {
    return this.#failClosedTenants.has(tenantId);
  }
}
