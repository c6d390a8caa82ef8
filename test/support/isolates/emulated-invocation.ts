import type { EmulationRecord } from "./emulation.ts";

const MAX_PENDING_CONNECTIONS = 6;

/** Emulates the limits that Cloudflare applies to one request: its connections, and the duration of `waitUntil`. */
export class EmulatedInvocation {
  readonly path: string;
  readonly #record: EmulationRecord;
  readonly #connectionQueue = new Set<() => void>();
  #connectionCount = 0;
  readonly #tasks = new Set<Promise<unknown>>();
  #isCancelled = false;

  constructor(path: string, record: EmulationRecord) {
    this.path = path;
    this.#record = record;
  }

  /** A connection counts until its response headers arrive, or until it is aborted. */
  async limitConnections(send: () => Promise<Response>, signal?: AbortSignal | null) {
    if (this.#connectionCount < MAX_PENDING_CONNECTIONS) this.#connectionCount++;
    else await this.#waitForConnection(signal);
    try {
      return await this.runUnlessCancelled(send);
    } finally {
      const [resumeNext] = this.#connectionQueue;
      if (resumeNext) resumeNext();
      else this.#connectionCount--;
    }
  }

  /** Cloudflare discards a cancelled request. Here its timers still fire, but no I/O starts or completes. */
  async runUnlessCancelled<Result>(operation: () => Promise<Result>) {
    const hangIfCancelled = () => (this.#isCancelled ? new Promise(() => {}) : undefined);
    if (this.#isCancelled) await hangIfCancelled();
    return operation().finally(hangIfCancelled);
  }

  addTask(task: Promise<unknown>) {
    const tracked = Promise.allSettled([task]).then(() => this.#tasks.delete(tracked));
    this.#tasks.add(tracked);
  }

  /** To be called when the response has ended. Resolves when the tasks are done, or cancelled after `timeoutMs`. */
  async drainTasks(timeoutMs: number) {
    const { promise: expiry, resolve: expire } = Promise.withResolvers<void>();
    const timer = setTimeout(() => {
      this.#isCancelled = true;
      this.#record.cancelledRequestCount++;
      expire();
    }, timeoutMs);
    while (this.#tasks.size > 0 && !this.#isCancelled) await Promise.race([Promise.all(this.#tasks), expiry]);
    clearTimeout(timer);
  }

  #waitForConnection(signal?: AbortSignal | null) {
    signal?.throwIfAborted();
    this.#record.queuedFetchCount++;
    return new Promise<void>((resolve, reject) => {
      const resume = () => {
        this.#connectionQueue.delete(resume);
        resolve();
      };
      this.#connectionQueue.add(resume);
      signal?.addEventListener("abort", () => this.#connectionQueue.delete(resume) && reject(signal.reason));
    });
  }
}
