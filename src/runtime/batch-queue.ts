import { generateId } from "../core/ids.ts";
import type { WorkerContext } from "./context.ts";
import { logStoreError, withRpcTimeout } from "./rpc.ts";

interface BatchQueueOptions<Env, Payload> {
  flushIntervalMs: number;
  createPayload(): Payload;
  /** Must be idempotent: a failed batch is sent again with the same `id`. */
  send(env: Env, destination: string, batch: Batch<Payload>): PromiseLike<unknown>;
}

export interface Batch<Payload> {
  readonly id: string;
  readonly payload: Payload;
}

interface DestinationQueue<Payload> {
  openBatch?: Batch<Payload>;
  /** Each with the time until which it counts as in flight. The request that sends it can be cancelled silently. */
  closedBatches: Map<Batch<Payload>, number>;
  /** While true, no batch is closed, so an outage grows the open batch instead of the number of batches. */
  isFailing: boolean;
}

const MAX_IN_FLIGHT_MS = 5000;
/** Cloudflare ends `waitUntil` 30 s after the response. Batches that remain then are sent under a later request. */
const MAX_FLUSH_LOOP_MS = 22_000;

/** Collects data from an isolate's requests, and sends it to each destination in batches, at least once. */
export class BatchQueue<Env, Payload> {
  readonly #options: BatchQueueOptions<Env, Payload>;
  readonly #queues = new Map<string, DestinationQueue<Payload>>();
  /** Timestamp until which a flush is already scheduled under some request's `waitUntil`. */
  #flushScheduledUntil = 0;

  constructor(options: BatchQueueOptions<Env, Payload>) {
    this.#options = options;
  }

  get isEmpty(): boolean {
    return this.#queues.size === 0;
  }

  /** The next batch for `destination`. Add to it synchronously, since a flush can close it at any `await`. */
  getOpenBatch({ env, executionCtx }: WorkerContext<Env>, destination: string): Batch<Payload> {
    let queue = this.#queues.get(destination);
    if (!queue) {
      queue = { closedBatches: new Map(), isFailing: false };
      this.#queues.set(destination, queue);
    }
    queue.openBatch ??= { id: generateId("batch_"), payload: this.#options.createPayload() };
    if (Date.now() >= this.#flushScheduledUntil) executionCtx.waitUntil(this.#runFlushLoop(env));
    return queue.openBatch;
  }

  /** Sends the batches for `destination` now. Those that fail stay queued. */
  async flush(env: Env, destination: string): Promise<void> {
    const queue = this.#queues.get(destination);
    if (!queue) return;
    if (queue.isFailing) await this.#sendClosedBatches(env, destination, queue);
    if (queue.openBatch && !queue.isFailing) {
      queue.closedBatches.set(queue.openBatch, 0);
      queue.openBatch = undefined;
    }
    if (!queue.isFailing) await this.#sendClosedBatches(env, destination, queue);
    const isDrained = !queue.openBatch && queue.closedBatches.size === 0;
    if (isDrained && this.#queues.get(destination) === queue) this.#queues.delete(destination);
  }

  async flushAll(env: Env): Promise<void> {
    await Promise.all([...this.#queues.keys()].map((destination) => this.flush(env, destination)));
  }

  async #runFlushLoop(env: Env): Promise<void> {
    const { flushIntervalMs } = this.#options;
    const deadline = Date.now() + MAX_FLUSH_LOOP_MS;
    do {
      this.#flushScheduledUntil = Date.now() + flushIntervalMs + MAX_IN_FLIGHT_MS;
      await scheduler.wait(flushIntervalMs);
      this.#flushScheduledUntil = 0;
      await this.flushAll(env);
    } while (!this.isEmpty && this.#flushScheduledUntil === 0 && Date.now() < deadline);
  }

  #sendClosedBatches(env: Env, destination: string, queue: DestinationQueue<Payload>): Promise<unknown> {
    const { closedBatches } = queue;
    const dueBatches = [...closedBatches].filter(([, inFlightUntil]) => inFlightUntil <= Date.now());
    return Promise.all(
      dueBatches.map(async ([batch]) => {
        closedBatches.set(batch, Date.now() + MAX_IN_FLIGHT_MS);
        try {
          await withRpcTimeout(this.#options.send(env, destination, batch));
          closedBatches.delete(batch);
          queue.isFailing = false;
        } catch (error) {
          logStoreError(error);
          if (closedBatches.has(batch)) closedBatches.set(batch, 0);
          queue.isFailing = true;
        }
      }),
    );
  }
}
