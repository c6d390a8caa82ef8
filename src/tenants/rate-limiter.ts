import type { Limits } from "../config/schema.ts";
import type { ReserveRequest, ReserveResponse, UsageBatch } from "./ledger-messages.ts";
import { type ReservationEntry, ReservationTable, type ReservedTotals } from "./reservation-table.ts";
import { type Bucket, type KeyValueStore, type LimitUnit, MINUTE_MS, SlidingWindow } from "./sliding-window.ts";
import { computeCost, formatDay } from "./usage-counts.ts";

const MAX_RESERVED_TOKENS = 4096;
/** A response starts only with this many output tokens, unless it requests fewer or the limit could never allow them. */
const MIN_RESERVED_TOKENS = 256;
/** One reservation takes at most this fraction of a limit, so that a small limit still allows concurrent requests. */
const MAX_RESERVATION_FRACTION = 1 / 16;
const UNLIMITED = Number.POSITIVE_INFINITY;
/** The `retry-after` when the wait depends on in-flight requests, whose end times are unknown. */
const MIN_RETRY_AFTER_SECONDS = 1;

interface LimiterStorage {
  buckets: KeyValueStore<Bucket>;
  reservations: KeyValueStore<ReservationEntry>;
  /** In nano-dollars, for a `YYYY-MM`. */
  getSpentNanoUsd(month: string): number;
}

interface LimitDecision extends ReserveResponse {
  /** Only other requests' reservations block this one, so a release could change the decision. */
  isBlockedByInFlight?: boolean;
}

type Rejection = NonNullable<ReserveResponse["rejection"]> & { retryAfterSeconds: number };

interface LimitViolation {
  rejection: Rejection;
  isBlockedByInFlight?: boolean;
}

/** The output tokens that a limit allows after a request's prompt. Negative if the prompt itself does not fit. */
interface Headroom {
  /** The most that one reservation may take. */
  maxPerReservation: number;
  /** With no reservations and an empty sliding window. */
  whenIdle: number;
  available: number;
}

const UNLIMITED_HEADROOM: Headroom = { maxPerReservation: UNLIMITED, whenIdle: UNLIMITED, available: UNLIMITED };

/** Applies one tenant's limits. The caller provides the time and the storage. */
export class RateLimiter {
  readonly #storage: LimiterStorage;
  readonly #window: SlidingWindow;
  readonly #reservations: ReservationTable;

  constructor(storage: LimiterStorage) {
    this.#storage = storage;
    this.#window = new SlidingWindow(storage.buckets);
    this.#reservations = new ReservationTable(storage.reservations);
  }

  reserve(request: ReserveRequest, now: number): LimitDecision {
    const { id, action, limits, promptTokens, outputTokens } = request;
    if (action === "count") {
      this.#window.add("requests", 1, now);
      return { outputTokens: 0, isNearLimit: this.#isOutOfRequests(limits, now), headers: {} };
    }
    this.#reservations.removeExpired(now);
    const existing = this.#reservations.get(id);
    // The request timed out waiting for this call, and has since released its reservation.
    if (existing && !existing.hold) return { outputTokens: 0, headers: {} };

    const month = existing?.hold?.month ?? getMonth(formatDay(now));
    const others = this.#reservations.getTotalsExcluding(id);
    const tokens = this.#getTokenHeadroom(request, others, now);
    const budget = this.#getBudgetHeadroom(request, others, month);
    const maxPerReservation = Math.min(tokens.maxPerReservation, budget.maxPerReservation);
    const requestedTokens = Math.min(
      outputTokens,
      MAX_RESERVED_TOKENS,
      Math.max(MIN_RESERVED_TOKENS, maxPerReservation),
    );

    if (action !== "renew") {
      const requiredTokens = Math.min(requestedTokens, MIN_RESERVED_TOKENS, tokens.whenIdle, budget.whenIdle);
      const violation =
        findPermanentViolation(request, tokens, budget, now) ??
        this.#findTemporaryViolation(request, requiredTokens, others, budget, now);
      if (violation) return { ...violation, outputTokens: 0, headers: this.#buildHeaders(limits, others.tokens, now) };
      if (action === "check") return { outputTokens: 0, headers: {} };
      if (limits.requestsPerMinute !== undefined) this.#window.add("requests", 1, now);
    }

    const granted = Math.max(0, Math.min(requestedTokens, tokens.available, budget.available));
    const reservation = { tokens: promptTokens + granted, nanoUsd: estimateCost(request, granted), month };
    this.#reservations.set(id, reservation, now);
    const isCappedByBudget = granted > 0 && granted < requestedTokens && granted === budget.available;
    const affordable = isCappedByBudget ? granted : Math.max(0, budget.whenIdle);
    return {
      outputTokens: maxPerReservation === UNLIMITED ? outputTokens : granted,
      affordableTokens: affordable < outputTokens ? affordable : undefined,
      isNearLimit:
        this.#isOutOfRequests(limits, now) ||
        others.requests + 1 >= (limits.concurrency ?? UNLIMITED) ||
        Math.min(tokens.available, budget.available) <= outputTokens,
      headers: this.#buildHeaders(limits, others.tokens + reservation.tokens, now),
    };
  }

  /** Call once for each batch. `getSpentNanoUsd` must include its cost before the next `reserve`. */
  commitUsage({ rows, released, limited }: UsageBatch, now: number): void {
    const tokens = rows.reduce((sum, row) => sum + row.promptTokens + row.completionTokens, 0);
    // A refund would stay in the window longer than the charge that it reverses, and then admit too many tokens.
    if (limited && tokens > 0) this.#window.add("tokens", tokens, now);
    for (const id of released) this.#reservations.set(id, undefined, now);
  }

  #isOutOfRequests({ requestsPerMinute }: Limits, now: number): boolean {
    return requestsPerMinute !== undefined && this.#window.getUsage("requests", now) >= requestsPerMinute;
  }

  #getTokenHeadroom(
    { limits: { tokensPerMinute }, promptTokens }: ReserveRequest,
    others: ReservedTotals,
    now: number,
  ): Headroom {
    if (tokensPerMinute === undefined) return UNLIMITED_HEADROOM;
    const whenIdle = tokensPerMinute - promptTokens;
    const used = this.#window.getUsage("tokens", now) + others.tokens;
    return {
      maxPerReservation: Math.floor(tokensPerMinute * MAX_RESERVATION_FRACTION),
      whenIdle,
      available: whenIdle - used,
    };
  }

  #getBudgetHeadroom(request: ReserveRequest, others: ReservedTotals, month: string): Headroom {
    if (request.limits.monthlyUsd === undefined) return UNLIMITED_HEADROOM;
    const budget = Math.round(request.limits.monthlyUsd * 1e9);
    const remaining = budget - this.#storage.getSpentNanoUsd(month);
    return {
      maxPerReservation: Math.floor(
        computeAffordableTokens(budget, { ...request, promptTokens: 0 }) * MAX_RESERVATION_FRACTION,
      ),
      whenIdle: computeAffordableTokens(remaining, request),
      available: computeAffordableTokens(remaining - others.nanoUsd, request),
    };
  }

  /** Of the limits that are temporarily exceeded, the one with the longest `retryAfterSeconds`. */
  #findTemporaryViolation(
    request: ReserveRequest,
    requiredTokens: number,
    others: ReservedTotals,
    budget: Headroom,
    now: number,
  ): LimitViolation | undefined {
    const { requestsPerMinute, tokensPerMinute, concurrency } = request.limits;
    const violations: LimitViolation[] = [];
    if (requestsPerMinute !== undefined && this.#isOutOfRequests(request.limits, now)) {
      const seconds = this.#window.getSecondsUntil("requests", requestsPerMinute - 1, now);
      violations.push(
        createViolation(`The limit of ${requestsPerMinute} requests per minute is reached.`, seconds, false),
      );
    }
    if (tokensPerMinute !== undefined) {
      const requested = request.promptTokens + requiredTokens;
      const headroom = tokensPerMinute - requested;
      const charged = this.#window.getUsage("tokens", now);
      if (charged + others.tokens > headroom) {
        const maxChargedTokens = others.tokens > headroom ? headroom : headroom - others.tokens;
        const counts = `${charged} are used, ${others.tokens} are reserved, and this request needs ${requested}`;
        const message = `The limit of ${tokensPerMinute} tokens per minute is reached: ${counts}.`;
        violations.push(
          createViolation(message, this.#window.getSecondsUntil("tokens", maxChargedTokens, now), charged <= headroom),
        );
      }
    }
    if (concurrency !== undefined && others.requests >= concurrency) {
      violations.push(
        createViolation(`The limit of ${concurrency} concurrent requests is reached.`, MIN_RETRY_AFTER_SECONDS, true),
      );
    }
    if (budget.available < requiredTokens) {
      violations.push(
        createViolation("The remaining monthly budget is reserved by running requests.", MIN_RETRY_AFTER_SECONDS, true),
      );
    }
    const [longest] = violations.sort((a, b) => b.rejection.retryAfterSeconds - a.rejection.retryAfterSeconds);
    return (
      longest && { ...longest, isBlockedByInFlight: violations.every(({ isBlockedByInFlight }) => isBlockedByInFlight) }
    );
  }

  #buildHeaders(
    { requestsPerMinute, tokensPerMinute }: Limits,
    reservedTokens: number,
    now: number,
  ): Record<string, string> {
    const headers: Record<string, string> = {};
    const addHeaders = (unit: LimitUnit, limit: number | undefined, reserved: number): void => {
      if (limit === undefined) return;
      // Reserved tokens are not charged yet, and stay in the window for 60 s after they are.
      const reset = reserved > 0 ? MINUTE_MS / 1000 : this.#window.getSecondsUntil(unit, 0, now);
      headers[`x-ratelimit-limit-${unit}`] = String(limit);
      headers[`x-ratelimit-remaining-${unit}`] = String(
        Math.max(0, limit - reserved - this.#window.getUsage(unit, now)),
      );
      headers[`x-ratelimit-reset-${unit}`] = `${reset}s`;
    };
    addHeaders("requests", requestsPerMinute, 0);
    addHeaders("tokens", tokensPerMinute, reservedTokens);
    return headers;
  }
}

export function getMonth(day: string): string {
  return day.slice(0, "YYYY-MM".length);
}

/** A rejection that no short wait resolves. `shouldRetry: false` stops SDKs from sleeping and retrying. */
function findPermanentViolation(
  { limits, promptTokens }: ReserveRequest,
  tokens: Headroom,
  budget: Headroom,
  now: number,
): LimitViolation | undefined {
  if (budget.whenIdle < 1) {
    const today = new Date(now);
    const retryAfterSeconds = Math.ceil((Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1) - now) / 1000);
    const message = `The remaining monthly budget of $${limits.monthlyUsd} cannot pay for this request. The budget renews on the 1st, at 00:00 UTC.`;
    return { rejection: { kind: "quota-spent", message, retryAfterSeconds, shouldRetry: false } };
  }
  if (tokens.whenIdle < 1) {
    const message = `A prompt of about ${promptTokens} tokens can never fit the limit of ${limits.tokensPerMinute} tokens per minute. Shorten it, or have the limit raised.`;
    return { rejection: { kind: "rate-limited", message, retryAfterSeconds: MINUTE_MS / 1000, shouldRetry: false } };
  }
  return undefined;
}

function createViolation(reason: string, seconds: number, isBlockedByInFlight: boolean): LimitViolation {
  const retryAfterSeconds = Math.max(MIN_RETRY_AFTER_SECONDS, seconds);
  const message = `${reason} Try again in ${retryAfterSeconds}s.`;
  return { rejection: { kind: "rate-limited", message, retryAfterSeconds }, isBlockedByInFlight };
}

/** Prices the prompt as uncached, since cache hits are not known yet. */
function estimateCost({ promptTokens, price }: ReserveRequest, completionTokens: number): number {
  return computeCost({ promptTokens, cachedTokens: 0, completionTokens }, price);
}

/** The output tokens that `nanoUsd` pays for after the request's prompt, or -1 if it does not cover the prompt. */
function computeAffordableTokens(nanoUsd: number, request: ReserveRequest): number {
  const headroom = Math.max(0, nanoUsd) - estimateCost(request, 0);
  if (headroom < 0) return -1;
  if (!request.price?.output) return UNLIMITED;
  // The floating-point quotient is inexact, so check it with the function that computes the charge.
  const tokens = Math.round(headroom / (1000 * request.price.output));
  return estimateCost(request, tokens) > nanoUsd ? tokens - 1 : tokens;
}
