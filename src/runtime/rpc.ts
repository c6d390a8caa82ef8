// Timeouts and errors of calls to Durable Objects.
import pTimeout from "p-timeout";
import { GatewayError } from "../core/errors.ts";
import { INTERVALS } from "./intervals.ts";

export function withRpcTimeout<Result>(call: PromiseLike<Result>): Promise<Result> {
  return pTimeout(call, { milliseconds: INTERVALS.storeTimeoutMs });
}

/**
 * Whether Cloudflare rejected a call because the object has too many. A timeout does not show that: calls to an
 * unreachable object are retried for up to 8.5 s before they fail.
 */
export function isOverloaded(error: unknown): boolean {
  return error instanceof Error && "overloaded" in error && error.overloaded === true;
}

export function logStoreError(error: unknown): void {
  console.warn(JSON.stringify({ event: "store-fault", cause: String(error) }));
}

export function createStoreUnavailableError(): GatewayError {
  return new GatewayError("unavailable", "Gateway storage is unavailable. Retry after 5 seconds.", {
    retryAfterSeconds: 5,
  });
}
