import type { Arm, Sample } from "./sample.ts";

export type SampleTiming = NonNullable<Sample["timing"]>;

/** The duration and token count of one phase of a response: prefill or decode. */
export interface PhaseTiming {
  ms: number;
  tokens: number;
  /** Absent in samples that format 1 stored. */
  tenant?: string;
}

interface LatencyPair {
  isMuchSlower: boolean;
  isSameTenant: boolean;
}

/** Pairs each canary response with the latest stable one of its tenant group that has a similar token count. */
export interface PairedLatencyTest {
  /** Stable timings by tenant group and log2 of tokens. Each is used once, so a fast outlier affects one pair. */
  baselines: Record<number, PhaseTiming>;
  pairCount: number;
  muchSlowerCount: number;
}

export const SLOWDOWN_RATIO = 2;
/** A smaller difference is scheduling noise, whatever the ratio. */
const MIN_SLOWDOWN_MS = 250;
/** Below this token count, prompt length hardly affects the time to first token. */
const MIN_PREFILL_TOKENS = 256;
const MIN_DECODE_TOKENS = 16;
/** More than log2 of any token count. */
const SIZE_BUCKET_COUNT = 64;

export function createLatencyTest(): PairedLatencyTest {
  return { baselines: {}, pairCount: 0, muchSlowerCount: 0 };
}

/** Counts only uncached tokens, so a cache miss is compared with a stable response that prefilled as much. */
export function getPrefillTiming({ firstTokenMs, promptTokens, cachedTokens }: SampleTiming): PhaseTiming {
  return { ms: firstTokenMs, tokens: Math.max(MIN_PREFILL_TOKENS, promptTokens - cachedTokens) };
}

export function getDecodeTiming({ decodeMs, completionTokens }: SampleTiming): PhaseTiming | undefined {
  return completionTokens < MIN_DECODE_TOKENS ? undefined : { ms: decodeMs, tokens: completionTokens };
}

/** Returns the pair that `timing` completes, if any. */
export function addLatencySample(
  test: PairedLatencyTest,
  arm: Arm,
  timing: PhaseTiming,
  groupIndex: number,
): LatencyPair | undefined {
  const bucket = groupIndex * SIZE_BUCKET_COUNT + Math.floor(Math.log2(timing.tokens));
  if (arm === "stable") {
    test.baselines[bucket] = timing;
    return undefined;
  }
  const baseline = test.baselines[bucket];
  if (!baseline) return undefined;
  delete test.baselines[bucket];
  const expectedMs = baseline.ms * Math.max(1, timing.tokens / baseline.tokens);
  const isMuchSlower = timing.ms > Math.max(SLOWDOWN_RATIO * expectedMs, expectedMs + MIN_SLOWDOWN_MS);
  test.pairCount++;
  if (isMuchSlower) test.muchSlowerCount++;
  return { isMuchSlower, isSameTenant: baseline.tenant === timing.tenant };
}
