// The regression tests of one population: all traffic, one group of tenants, or one tenant.
import { createEProcess, type EProcess, getEValue } from "./e-process.ts";

export const REGRESSION_KINDS = ["faults", "firstToken", "decode"] as const;
export type RegressionKind = (typeof REGRESSION_KINDS)[number];
export type LatencyKind = Exclude<RegressionKind, "faults">;
export type RegressionTests = Record<RegressionKind, EProcess>;

/** Each lambda is optimal if one arm has this many times the fault rate of the other. */
export const FAULT_RATIOS = [1.1, 1.7, 3.5, 10];
/** For even odds that the canary is much slower in a pair. */
export const LATENCY_LAMBDAS = [0.3, 0.8];
export const E_VALUE_THRESHOLD = 100;
/** Latency shows in every response, so it can afford a higher threshold and leave the error budget to faults. */
const THRESHOLD_MULTIPLIERS: Record<RegressionKind, number> = { faults: 1, firstToken: 20, decode: 20 };
/** Below the cap on wealth in e-process.ts, so that every test can reach its threshold. */
const MAX_THRESHOLD = 1e11;
const MAX_TRACKED_TENANTS = 16;

/** The tests of one tenant's own traffic. They start after one of its samples has counted against the canary. */
export interface TrackedTenant {
  id: string;
  /** 1 for the first tenant that was tracked in the step, and so on. It selects the share of the error budget. */
  ordinal: number;
  tests: RegressionTests;
}

export function createRegressionTests(): RegressionTests {
  return {
    faults: createEProcess(FAULT_RATIOS.length),
    firstToken: createEProcess(LATENCY_LAMBDAS.length),
    decode: createEProcess(LATENCY_LAMBDAS.length),
  };
}

/** Test number `ordinal` gets 1/(ordinal(ordinal+1)) of an error budget. These shares sum to 1. */
export function getSequenceMultiplier(ordinal: number): number {
  return ordinal * (ordinal + 1);
}

export function isSignificant(tests: RegressionTests, kind: RegressionKind, multiplier: number): boolean {
  const threshold = E_VALUE_THRESHOLD * THRESHOLD_MULTIPLIERS[kind] * multiplier;
  return getEValue(tests[kind]) >= Math.min(threshold, MAX_THRESHOLD);
}

/** If `trackedTenants` is full, the tenant with the least evidence is evicted. */
export function trackTenant(trackedTenants: TrackedTenant[], id: string): void {
  const ordinal = (trackedTenants.at(-1)?.ordinal ?? 0) + 1;
  if (trackedTenants.length === MAX_TRACKED_TENANTS) {
    const eValues = trackedTenants.map(({ tests }) => Math.max(...Object.values(tests).map(getEValue)));
    trackedTenants.splice(eValues.indexOf(Math.min(...eValues)), 1);
  }
  trackedTenants.push({ id, ordinal, tests: createRegressionTests() });
}
