// Messages between a request and its tenant's ledger.
import type { Limits, Price } from "../config/schema.ts";
import type { ErrorDetails, ErrorKind } from "../core/errors.ts";
import type { UsageRow } from "./usage-counts.ts";

/** A reservation expires unless it is renewed within this time, so that a crashed request frees its quota. */
export const RESERVATION_TTL_MS = 60_000;

export interface ReserveRequest {
  id: string;
  /**
   * - `reserve` admits a new request.
   * - `renew` replaces an in-flight request's reservation. It counts as no new request, and is never rejected.
   * - `check` responds as `reserve` would, and changes nothing.
   * - `count` adds a request that was rejected to the sliding window, and reserves nothing.
   */
  action: "reserve" | "renew" | "check" | "count";
  limits: Limits;
  price: Price | undefined;
  /** An estimate, or 0 once the prompt has been charged. */
  promptTokens: number;
  /** The most tokens that the response may still generate. */
  outputTokens: number;
}

export interface ReserveResponse {
  rejection?: { kind: ErrorKind; message: string } & ErrorDetails;
  /** The tokens that the response may generate before it renews. A renewal that gets 0 must wait. */
  outputTokens: number;
  /** The most that the budget can pay for, if less than the requested `outputTokens`. At 0, waiting cannot help. */
  affordableTokens?: number;
  /** This request may use up a limit, so the tenant's next one is worth a `check`. */
  isNearLimit?: boolean;
  /** `x-ratelimit-*` */
  headers: Record<string, string>;
}

/** A row can be negative: it refunds output that was charged and then discarded. */
export interface UsageBatch {
  rows: UsageRow[];
  /** The reservation ids of requests that have ended. */
  released: string[];
  /** The tenant has limits, so the rows count toward its sliding window. */
  limited: boolean;
}
