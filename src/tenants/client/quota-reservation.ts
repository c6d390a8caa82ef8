import { createEmptyUsage, type Usage } from "../../core/events.ts";
import { generateId } from "../../core/ids.ts";
import type { ReserveRequest, ReserveResponse } from "../ledger-messages.ts";
import type { UsageMeter } from "./usage-meter.ts";

/** The estimated prompt, and the output limit over all choices. */
export type TokenDemand = Pick<ReserveRequest, "promptTokens" | "outputTokens">;

interface QuotaReservationOptions {
  meter: UsageMeter;
  /** With a monthly budget, a response waits for an unreachable ledger. Without one, it continues unlimited. */
  hasBudget: boolean;
  /** Returns undefined if the ledger is unreachable. */
  callLedger(request: Pick<ReserveRequest, "id" | "action"> & TokenDemand): Promise<ReserveResponse | undefined>;
}

/** A reservation is renewed after this fraction of its tokens, so that the stream need not wait for the ledger. */
const RENEWAL_FRACTION = 0.75;
const RETRY_INTERVAL_MS = 1000;
const LEDGER_OUTAGE_TIMEOUT_MS = 30_000;

/** One request's reservation in its tenant's ledger. Output tokens are granted in increments as the response grows. */
export class QuotaReservation {
  /** The most output tokens that the monthly budget can pay for. */
  affordableTokens = Number.POSITIVE_INFINITY;
  readonly #id = generateId("claim_");
  readonly #options: QuotaReservationOptions;
  #demand: TokenDemand;
  /** This and `#renewalTokens` count completion tokens from the start of the response. */
  #grantedTokens = 0;
  #renewalTokens = 0;
  #lastResponseAt = 0;
  #isBudgetSpent = false;
  /** Other choices continue while one waits, so charging the waiting choice's older total would refund theirs. */
  #latestUsage = createEmptyUsage();
  #renewal: Promise<void> | undefined;

  constructor(demand: TokenDemand, options: QuotaReservationOptions) {
    this.#demand = demand;
    this.#options = options;
  }

  /** Returns undefined if the ledger is unreachable. It may have made the reservation all the same. */
  async open(): Promise<ReserveResponse | undefined> {
    const response = await this.#requestTokens("reserve", this.#demand, 0);
    this.affordableTokens = response?.affordableTokens ?? Number.POSITIVE_INFINITY;
    return response;
  }

  /** Restarts from zero usage, for the version that serves the request after a fallback. */
  async resize(demand: TokenDemand): Promise<void> {
    await this.#renewal;
    this.#demand = demand;
    this.#latestUsage = createEmptyUsage();
    this.#recordGrant(0, 0);
    // The ledger must first have the refund of what the failed version was charged.
    await this.#options.meter.flush();
    const response = await this.#requestTokens("renew", demand, 0);
    this.affordableTokens = Math.max(1, response?.affordableTokens ?? Number.POSITIVE_INFINITY);
  }

  /** Whether the response may continue past `usage` now. Starts a renewal before the grant runs out. */
  hasTokenQuota(usage: Usage): boolean {
    this.#latestUsage = usage;
    if (usage.completionTokens >= this.#renewalTokens) void this.renew(usage);
    return usage.completionTokens < this.#grantedTokens;
  }

  /** Resolves with true once the response may continue, or with false if it never will. */
  async waitForTokenQuota(isCancelled: () => boolean): Promise<boolean> {
    do {
      await this.renew(this.#latestUsage);
      if (this.#latestUsage.completionTokens < this.#grantedTokens) return true;
      const hasTimedOut = Date.now() - this.#lastResponseAt > LEDGER_OUTAGE_TIMEOUT_MS;
      if (this.#isBudgetSpent || hasTimedOut || isCancelled()) return false;
      await scheduler.wait(RETRY_INTERVAL_MS);
    } while (!isCancelled());
    return false;
  }

  renew(usage: Usage): Promise<void> {
    this.#latestUsage = usage;
    this.#renewal ??= this.#sendRenewal(usage).finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  /** Call right after the final charge, which goes in the same batch. The ledger ignores a renewal that arrives later. */
  async release(): Promise<void> {
    await this.#options.meter.flush(this.#id);
    await this.#renewal;
  }

  async #sendRenewal(usage: Usage): Promise<void> {
    const { meter } = this.#options;
    const usedTokens = usage.completionTokens;
    const promptTokens = usage.promptTokens > 0 ? 0 : this.#demand.promptTokens;
    const outputTokens = Math.max(1, Math.min(this.#demand.outputTokens, this.affordableTokens) - usedTokens);
    meter.charge(usage);
    // A renewal replaces the reserved tokens, which must stay reserved until the ledger has the charge for them.
    if (await meter.flush()) await this.#requestTokens("renew", { promptTokens, outputTokens }, usedTokens);
    else this.#handleOutage(usedTokens);
  }

  async #requestTokens(
    action: ReserveRequest["action"],
    demand: TokenDemand,
    usedTokens: number,
  ): Promise<ReserveResponse | undefined> {
    const response = await this.#options.callLedger({ id: this.#id, action, ...demand });
    if (!response) return void this.#handleOutage(usedTokens);
    const { outputTokens, affordableTokens } = response;
    this.#lastResponseAt = Date.now();
    this.#isBudgetSpent = affordableTokens === 0;
    // A new request's output limit is reduced to `affordableTokens`, so it can never need more.
    const maxTokens = action === "renew" ? demand.outputTokens : (affordableTokens ?? demand.outputTokens);
    this.#recordGrant(usedTokens, outputTokens >= maxTokens ? Number.POSITIVE_INFINITY : outputTokens);
    return response;
  }

  #handleOutage(usedTokens: number): void {
    if (this.#options.hasBudget) this.#renewalTokens = this.#grantedTokens;
    else this.#recordGrant(usedTokens, Number.POSITIVE_INFINITY);
  }

  #recordGrant(usedTokens: number, tokenCount: number): void {
    this.#grantedTokens = usedTokens + tokenCount;
    this.#renewalTokens = usedTokens + tokenCount * RENEWAL_FRACTION;
  }
}
