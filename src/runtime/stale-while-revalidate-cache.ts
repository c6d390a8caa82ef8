import type { WorkerContext } from "./context.ts";
import { createStoreUnavailableError, logStoreError, withRpcTimeout } from "./rpc.ts";

const REFRESH_INTERVAL_MS = 4000;
/** Replaces the refresh interval until the first load succeeds. */
const INITIAL_RETRY_MS = 1000;
/** An older value blocks requests until it is refreshed, so that a change reaches every isolate within 10 s. */
const MAX_AGE_MS = 9000;
/** How long the last value is served while the store is unreachable. */
const STALE_IF_ERROR_MS = 15 * 60_000;

interface LoadStart {
  startedAt: number;
  epoch: number;
}

interface Load extends LoadStart {
  promise: Promise<void>;
}

/** An isolate's copy of a stored value. It is loaded at most once per refresh interval, at any request rate. */
export class StaleWhileRevalidateCache<Env, Value> {
  readonly #load: (env: Env, previous: Value | undefined) => Promise<Value>;
  #entry: (LoadStart & { value: Value }) | undefined;
  #latestLoad: Load | undefined;
  #failedAt = 0;
  /** A load that started in an earlier epoch is outdated, whatever its age. */
  #epoch = 0;

  constructor(load: (env: Env, previous: Value | undefined) => Promise<Value>) {
    this.#load = load;
  }

  get(context: WorkerContext<Env>): Value | Promise<Value> {
    const now = Date.now();
    const entry = this.#entry;
    let load = this.#latestLoad;
    if (load?.epoch !== this.#epoch || now - load.startedAt >= (entry ? REFRESH_INTERVAL_MS : INITIAL_RETRY_MS))
      load = this.#startLoad(context, now);
    if (entry?.epoch === this.#epoch && now - entry.startedAt < MAX_AGE_MS) return entry.value;
    if (entry && now - this.#failedAt < MAX_AGE_MS) return this.#getLastValue();
    // The load may belong to another request and be cancelled with it, so this request needs its own timeout.
    const getLastValue = (): Value => this.#getLastValue();
    return withRpcTimeout(load.promise).then(getLastValue, getLastValue);
  }

  /** Makes the next `get` wait for a new load. */
  invalidate(): void {
    this.#epoch++;
  }

  #getLastValue(): Value {
    if (!this.#entry || Date.now() - this.#entry.startedAt >= STALE_IF_ERROR_MS) throw createStoreUnavailableError();
    return this.#entry.value;
  }

  #startLoad({ env, executionCtx }: WorkerContext<Env>, startedAt: number): Load {
    const start = { startedAt, epoch: this.#epoch };
    const promise = withRpcTimeout(this.#load(env, this.#entry?.value)).then(
      (value) => {
        const isSuperseded = this.#entry && this.#entry.epoch > start.epoch;
        if (!isSuperseded) this.#entry = { value, ...start };
        this.#failedAt = 0;
      },
      (error: unknown) => {
        logStoreError(error);
        this.#failedAt = Date.now();
      },
    );
    executionCtx.waitUntil(promise);
    this.#latestLoad = { promise, ...start };
    return this.#latestLoad;
  }
}
