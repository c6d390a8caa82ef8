export const MINUTE_MS = 60_000;

/** Write-through storage for limiter state. `entries()` is called once, in the constructor. `Map` implements it. */
export interface KeyValueStore<Value> {
  entries(): Iterable<[string, Value]>;
  set(key: string, value: Value): unknown;
  delete(key: string): unknown;
}

export type LimitUnit = "requests" | "tokens";

/** One second's usage, as stored. All of it counts until 60 s after its last addition, which errs on the strict side. */
export interface Bucket extends Record<LimitUnit, number> {
  expiresAt: number;
}

/** A 60 s window overlaps this many seconds. The buckets form a ring buffer, so none is ever deleted. */
const BUCKET_COUNT = 61;

/** A tenant's usage in the last 60 seconds. */
export class SlidingWindow {
  readonly #store: KeyValueStore<Bucket>;
  readonly #buckets: Map<string, Bucket>;

  constructor(store: KeyValueStore<Bucket>) {
    this.#store = store;
    this.#buckets = new Map(store.entries());
  }

  add(unit: LimitUnit, amount: number, now: number): void {
    const slot = String(Math.floor(now / 1000) % BUCKET_COUNT);
    const previous = this.#buckets.get(slot);
    const bucket = previous && previous.expiresAt > now ? { ...previous } : { requests: 0, tokens: 0, expiresAt: 0 };
    bucket[unit] += amount;
    bucket.expiresAt = Math.max(bucket.expiresAt, now + MINUTE_MS);
    this.#store.set(slot, bucket);
    this.#buckets.set(slot, bucket);
  }

  getUsage(unit: LimitUnit, now: number): number {
    let used = 0;
    for (const bucket of this.#buckets.values()) if (bucket.expiresAt > now) used += bucket[unit];
    return used;
  }

  /** Whole seconds until usage is at most `amount`, which must not be negative. */
  getSecondsUntil(unit: LimitUnit, amount: number, now: number): number {
    let used = 0;
    for (const bucket of [...this.#buckets.values()].sort((a, b) => b.expiresAt - a.expiresAt)) {
      used += bucket[unit];
      if (used > amount) return Math.max(0, Math.ceil((bucket.expiresAt - now) / 1000));
    }
    return 0;
  }
}
