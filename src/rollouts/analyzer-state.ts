// The state of a canary analysis. It is stored as JSON, so a change to a field needs a migration.

import type { Exclusion } from "./analysis-results.ts";
import { type ArmStats, createArmStats } from "./arm-stats.ts";
import { createEProcess, type EProcess } from "./e-process.ts";
import { createLatencyTest, type PairedLatencyTest } from "./latency.ts";
import {
  createRegressionTests,
  FAULT_RATIOS,
  type LatencyKind,
  type RegressionTests,
  type TrackedTenant,
} from "./regressions.ts";
import type { Arm } from "./sample.ts";
import type { TenantGroup } from "./tenant-groups.ts";

/** Its size does not grow with traffic or tenants. */
export interface AnalyzerState {
  format: 2;
  /** Counts steps, and restarts after an exclusion. */
  stepNumber: number;
  step: StepState;
  /** The last two tenants that took part and are not excluded, latest first. */
  recentTenants: { id: string; seenAt: number }[];
  excludedTenants: Exclusion[];
  lastBatchAt: number;
}

interface StepState {
  armStats: Record<Arm, ArmStats>;
  /** How many tenants have been assigned to a group. */
  tenantCount: number;
  /** The expected number of canary conversations, given its traffic fraction. */
  expectedCanaryCount: number;
  /** Over all traffic. */
  tests: RegressionTests & { nonInferiority: EProcess };
  latencyTests: Record<LatencyKind, PairedLatencyTest>;
  groups: TenantGroup[];
  trackedTenants: TrackedTenant[];
  /** The reason, once the canary is found worse. */
  regressionReason?: string;
  isNonInferior: boolean;
}

export function createAnalyzerState(): AnalyzerState {
  return { format: 2, stepNumber: 1, step: createStepState(), recentTenants: [], excludedTenants: [], lastBatchAt: 0 };
}

export function createStepState(): StepState {
  return {
    armStats: { stable: createArmStats(), canary: createArmStats() },
    tenantCount: 0,
    expectedCanaryCount: 0,
    tests: { ...createRegressionTests(), nonInferiority: createEProcess(FAULT_RATIOS.length) },
    latencyTests: { firstToken: createLatencyTest(), decode: createLatencyTest() },
    groups: [],
    trackedTenants: [],
    isNonInferior: false,
  };
}
