// The three operations through which a request uses the isolate's memory.
import { GatewayError } from "../../core/errors.ts";

/**
 * - `immediate` evicts other requests' values if it must, and throws a 429 if that is not enough.
 * - `deferrable` is the same, but first waits up to 30 s.
 * - `upload` is deferrable, for body bytes that are about to arrive. There must also be space to parse them.
 * - `optional` takes only free memory, and throws otherwise.
 * - `recovery` is immediate, and may exceed the tenant's share, since the request was already admitted.
 * - `pinned` is immediate, for bytes that are needed until the response ends. The modes above are transient.
 * - `allocated` is pinned, for bytes that are already in use. It never throws.
 */
export type ReserveMode = "immediate" | "deferrable" | "upload" | "optional" | "recovery" | "pinned" | "allocated";

/** A handle to a value that the pool may take away. Its fields are read on each use, so they can change. */
export interface Evictable {
  /** 0 after `evict`. */
  readonly bytes: number;
  /** False while the value is in use. */
  readonly isEvictable: boolean;
  evict(): void;
}

export interface Memory {
  /** Returns a promise only if it has to wait. Throws a 413 if `bytes` could never fit. */
  reserve(bytes: number, mode: ReserveMode): Promise<void> | undefined;
  /** A value that is in use is reserved as `immediate`. Any other is evicted at once unless there is free memory. */
  retain(value: Evictable): void;
  /** Frees the bytes of one lifetime, or everything once the request has ended. */
  release(lifetime?: "transient" | "pinned"): void;
}

/** Returns false in place of throwing. */
export function tryReserve(memory: Memory, bytes: number, mode: "optional" | "recovery"): boolean {
  try {
    void memory.reserve(bytes, mode);
    return true;
  } catch (error) {
    if (error instanceof GatewayError) return false;
    throw error;
  }
}

export function createMemoryBusyError(): GatewayError {
  const message = "The gateway's memory is in use by other large requests. Retry after 2 seconds.";
  return new GatewayError("rate-limited", message, { retryAfterSeconds: 2 });
}

/** V8 keeps the subject of the last successful regex match alive, which may be a whole body or prompt. */
export function clearLastRegexMatch(): void {
  /^/.test("");
}
