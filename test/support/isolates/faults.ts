/** The probability of each fault, per Durable Object call of an isolate. */
export interface Faults {
  /** The call is not delivered, and rejects. */
  fail?: number;
  /** The call is not delivered, and never settles. */
  hang?: number;
  /** The call takes effect, but its response is lost. */
  lose?: number;
  /** The call is rejected with the `overloaded` flag that Cloudflare sets. */
  overload?: number;
}

/** Counters of one isolate: calls as `BINDING.method`, and faults by name. */
export type StoreCounts = Record<string, number>;

export const FAULTS_PATH = "/test/store";

/** Returns a generator of numbers from 0 to 1. `seed` must not be 0. */
export function createSeededRandom(seed: number) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}
