// Reads analyzer state in format 1, which release 0.1.0 stored. No other file uses its field names.
import type { AnalyzerState } from "./analyzer-state.ts";
import type { ArmStats } from "./arm-stats.ts";
import type { EProcess } from "./e-process.ts";
import type { PairedLatencyTest, PhaseTiming } from "./latency.ts";
import type { Arm } from "./sample.ts";
import { createTenantGroup, GROUP_COUNT } from "./tenant-groups.ts";

interface EProcessFormat1 {
  rounds: number;
  purses: number[];
  pursesWithout: number[][];
}

interface LatencyTestFormat1 {
  waiting: Record<number, PhaseTiming>;
  pairs: number;
  muchSlower: number;
}

interface ArmStatsFormat1 extends Omit<ArmStats, "timingSums"> {
  timed: Record<"replies" | "firstTokenMs" | "writingMs" | "writtenTokens" | "reasoningTokens", number>;
}

interface AnalyzerStateFormat1 {
  stepNumber: number;
  step: {
    tallies: Record<Arm, ArmStatsFormat1>;
    tenants: number;
    canaryDue: number;
    wagers: Record<"faults" | "firstToken" | "writing" | "noWorse", EProcessFormat1>;
    races: Record<"firstToken" | "writing", LatencyTestFormat1>;
    conviction?: string;
    isCleared: boolean;
  };
  busy: Record<Arm, number>;
  lastTenant?: string;
  repliesUntilAlone: number;
}

export type StoredAnalyzerState = AnalyzerState | AnalyzerStateFormat1;

/** Format 1 records that a second tenant took part, but not its id. No real tenant has an empty id. */
const UNKNOWN_TENANT_ID = "";

export function migrateAnalyzerState(stored: StoredAnalyzerState, now: number): AnalyzerState {
  if ("format" in stored) return stored;
  const { stepNumber, step, busy, lastTenant, repliesUntilAlone } = stored;
  const tenantIds = lastTenant === undefined ? [] : [lastTenant];
  if (repliesUntilAlone > 0 || step.tenants > 1) tenantIds.push(UNKNOWN_TENANT_ID);
  // Busy samples assigned no group in format 1, so there can be a busy rate without any tenant in `step.tenants`.
  const groupCount = Math.min(GROUP_COUNT, Math.max(step.tenants, tenantIds.length));
  return {
    format: 2,
    stepNumber,
    step: {
      armStats: { stable: migrateArmStats(step.tallies.stable), canary: migrateArmStats(step.tallies.canary) },
      tenantCount: step.tenants,
      expectedCanaryCount: step.canaryDue,
      tests: {
        faults: migrateEProcess(step.wagers.faults),
        firstToken: migrateEProcess(step.wagers.firstToken),
        decode: migrateEProcess(step.wagers.writing),
        nonInferiority: migrateEProcess(step.wagers.noWorse),
      },
      latencyTests: {
        firstToken: migrateLatencyTest(step.races.firstToken),
        decode: migrateLatencyTest(step.races.writing),
      },
      groups: Array.from({ length: groupCount }, () => ({ ...createTenantGroup(now), busyRates: { ...busy } })),
      trackedTenants: [],
      regressionReason: step.conviction,
      isNonInferior: step.isCleared,
    },
    recentTenants: tenantIds.map((id) => ({ id, seenAt: now })),
    excludedTenants: [],
    lastBatchAt: now,
  };
}

function migrateEProcess({ rounds, purses, pursesWithout }: EProcessFormat1): EProcess {
  return { updateCount: rounds, wealth: purses, leaveOneOutWealth: pursesWithout };
}

function migrateLatencyTest({ waiting, pairs, muchSlower }: LatencyTestFormat1): PairedLatencyTest {
  return { baselines: waiting, pairCount: pairs, muchSlowerCount: muchSlower };
}

function migrateArmStats({ timed, ...counts }: ArmStatsFormat1): ArmStats {
  const { replies, writingMs, writtenTokens, ...sums } = timed;
  return {
    ...counts,
    timingSums: { ...sums, responseCount: replies, decodeMs: writingMs, decodedTokens: writtenTokens },
  };
}
