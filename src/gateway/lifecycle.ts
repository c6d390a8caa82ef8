import { GatewayError } from "../core/errors.ts";
import type { Env, GatewayContext } from "./env.ts";

const DRAIN_POLL_INTERVAL_MS = 20;
const FLUSH_RETRY_INTERVAL_MS = 200;
const FLUSH_TIMEOUT_MS = 10_000;

/** Readiness and graceful shutdown under `sluice serve`. On Cloudflare the platform handles both. */
export class Lifecycle {
  /** The launcher sets this once the config is applied. */
  isStarted = false;
  isStorageWritable = true;
  #inFlightCount = 0;

  assertReady(env: Env): void {
    if (!this.isStorageWritable) {
      const message = "Gateway storage is full or not writable, so usage cannot be recorded. Retry after 5 seconds.";
      throw new GatewayError("unavailable", message, { retryAfterSeconds: 5 });
    }
    if (this.isStarted || !env.SLUICE_LAUNCH_KEY) return;
    throw new GatewayError("unavailable", "The gateway is starting or stopping.", { retryAfterSeconds: 1 });
  }

  /** Keeps `task` running after its client disconnects, and makes `drain` wait for it. */
  trackInFlight({ executionCtx }: GatewayContext, task: Promise<unknown>): void {
    this.#inFlightCount++;
    executionCtx.waitUntil(task.finally(() => this.#inFlightCount--));
  }

  /** Rejects new requests, waits for those in flight, and retries `flush`. Returns false if it never succeeded. */
  async drain(flush: () => Promise<boolean>): Promise<boolean> {
    this.isStarted = false;
    while (this.#inFlightCount > 0) await scheduler.wait(DRAIN_POLL_INTERVAL_MS);
    const deadline = Date.now() + FLUSH_TIMEOUT_MS;
    while (!(await flush())) {
      if (Date.now() > deadline) return false;
      await scheduler.wait(FLUSH_RETRY_INTERVAL_MS);
    }
    return true;
  }
}
