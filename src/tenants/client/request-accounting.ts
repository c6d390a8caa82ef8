import type { Limits, Price } from "../../config/schema.ts";
import { GatewayError } from "../../core/errors.ts";
import type { Usage } from "../../core/events.ts";
import { generateId } from "../../core/ids.ts";
import type { WorkerContext } from "../../runtime/context.ts";
import { createStoreUnavailableError } from "../../runtime/rpc.ts";
import type { ApiKeyRecord } from "../keys.ts";
import type { ReserveRequest, ReserveResponse } from "../ledger-messages.ts";
import type { LedgerBindings, LedgerClient } from "./ledger-client.ts";
import { QuotaReservation, type TokenDemand } from "./quota-reservation.ts";
import { type BillingTarget, UsageMeter } from "./usage-meter.ts";

/** Meters one request, and applies its tenant's limits to it. */
export class RequestAccounting {
  /** The `x-ratelimit-*` headers, once the ledger has responded. */
  headers: Record<string, string> | undefined;
  /** Defined once a tenant with limits has been admitted. */
  reservation: QuotaReservation | undefined;
  /** Count the request toward `requestsPerMinute` even if it is never admitted, because it was costly to parse. */
  countsIfRejected = false;
  readonly #env: LedgerBindings;
  readonly #ledgers: LedgerClient;
  readonly #tenantId: string;
  readonly #limits: Limits | undefined;
  readonly #meter: UsageMeter;
  /** Admission is decided once, so a fallback gets the same error. */
  #admission: Promise<void> | undefined;

  constructor(
    context: WorkerContext<LedgerBindings>,
    ledgers: LedgerClient,
    key: ApiKeyRecord,
    limits: Limits | undefined,
  ) {
    this.#env = context.env;
    this.#ledgers = ledgers;
    this.#tenantId = key.tenant.id;
    this.#limits = limits && Object.values(limits).some((limit) => limit !== undefined) ? limits : undefined;
    this.#meter = new UsageMeter(context, ledgers, key);
  }

  get nanoUsd(): number {
    return this.#meter.nanoUsd;
  }

  get hasLimits(): boolean {
    return this.#limits !== undefined;
  }

  /** Whether `checkLimits` is worth its round trip. */
  get isNearLimit(): boolean {
    return this.#ledgers.isNearLimit(this.#tenantId);
  }

  /** Throws a 429 if the limits do not even admit one output token at `price`. Reserves nothing. */
  async checkLimits(price: Price): Promise<void> {
    const response = await this.#queryLedger("check", price);
    if (response?.rejection) this.#applyResponse(response);
  }

  /** Throws if a limit rejects the request. A second call moves it to another version, and it still counts once. */
  reserve(target: BillingTarget, estimateDemand: () => TokenDemand): Promise<void> | undefined {
    this.#meter.setTarget(target);
    if (!this.#limits) return undefined;
    const demand = estimateDemand();
    if (this.#admission) return this.#admission.then(() => this.reservation?.resize(demand));
    this.#admission = this.#openReservation(target.price, demand);
    return this.#admission;
  }

  /** Charges what a long response has used so far, and keeps its reservation from expiring. */
  recordProgress(usage: Usage): void {
    if (this.reservation) void this.reservation.renew(usage);
    else this.#meter.charge(usage);
  }

  /** Charges the final `usage`. Write the end of the response only once a returned promise has resolved. */
  commitUsage(usage: Usage): Promise<void> | undefined {
    this.#meter.charge(usage);
    return this.#ledgers.journal?.waitUntilWritten();
  }

  /** Corrects the charge to `usage` at once. A returned promise resolves when the ledger has been told. */
  close(usage: Usage): Promise<unknown> | undefined {
    this.#meter.charge(usage);
    if (this.reservation) return this.reservation.release();
    const shouldCount = this.countsIfRejected && this.#limits?.requestsPerMinute !== undefined;
    return shouldCount ? this.#queryLedger("count", undefined) : undefined;
  }

  async #openReservation(price: Price | undefined, demand: TokenDemand): Promise<void> {
    const hasBudget = this.#limits?.monthlyUsd !== undefined;
    const reservation = new QuotaReservation(demand, {
      meter: this.#meter,
      hasBudget,
      callLedger: (request) => this.#callLedger({ ...request, price }),
    });
    const response = await reservation.open();
    if (response) this.#applyResponse(response);
    // Also after a timeout: the ledger may have made the reservation, which must then be released.
    this.reservation = reservation;
    if (!response && (hasBudget || this.#ledgers.shouldFailClosed(this.#tenantId))) throw createStoreUnavailableError();
  }

  #applyResponse({ headers, rejection }: ReserveResponse): void {
    this.headers = headers;
    if (rejection) throw new GatewayError(rejection.kind, rejection.message, rejection);
  }

  #queryLedger(action: "check" | "count", price: Price | undefined): Promise<ReserveResponse | undefined> {
    return this.#callLedger({ id: generateId("claim_"), action, price, promptTokens: 0, outputTokens: 1 });
  }

  #callLedger(request: Omit<ReserveRequest, "limits">): Promise<ReserveResponse | undefined> {
    return this.#ledgers.reserve(this.#env, this.#tenantId, { ...request, limits: this.#limits ?? {} });
  }
}
