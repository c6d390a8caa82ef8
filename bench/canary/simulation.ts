import { createAnalyzerState } from "../../src/rollouts/analyzer-state.ts";
import { CanaryAnalyzer } from "../../src/rollouts/canary-analyzer.ts";
import type { Sample } from "../../src/rollouts/sample.ts";
import { createSeededRandom } from "../../test/support/isolates/faults.ts";
import { FixedThreshold, type RolloutOutcome } from "./fixed-threshold.ts";
import { createSampleGenerator, listActiveTenants, type Traffic } from "./traffic.ts";

export interface Scenario extends Traffic {
  title: string;
  /** The canary's traffic percentage at each step. */
  steps: number[];
  /** The number of canary conversations after which a step's outcome is "held". */
  maxConversations?: number;
  targets: Target[];
}

export interface Target {
  metric: keyof SimulationMetrics;
  maxValue: number;
}

export interface SimulationMetrics {
  /** Percent of runs. */
  rolledBack: number;
  promoted: number;
  /** Percent of runs in which a tenant was moved to stable. */
  excluded: number;
  /** Canary conversations until the run ended. */
  median: number;
  p95: number;
  max: number;
}

export interface SimulationResult extends SimulationMetrics {
  /** For each of `THRESHOLDS`, the percentage of runs that it rolled back. It promoted the rest. */
  fixedThresholdRollbacks: number[];
}

export const THRESHOLDS = [99, 95];
const DEFAULT_MAX_CONVERSATIONS = 10_000;
/** Each batch has this fraction of the step's canary conversation count in canary samples, and at least one. */
const BATCH_GROWTH = 0.05;

export function simulateScenario(scenario: Scenario, runCount: number): SimulationResult {
  const random = createSeededRandom(1);
  const results = Array.from({ length: runCount }, () => simulateRollout(scenario, random));
  const lengths = results.map(({ conversations }) => conversations).sort((a, b) => a - b);
  const getQuantile = (fraction: number): number => lengths[Math.ceil(fraction * runCount) - 1] as number;
  const percent = (test: (result: RunResult) => boolean): number => (100 * results.filter(test).length) / runCount;
  return {
    rolledBack: percent(({ outcome }) => outcome === "rolled-back"),
    promoted: percent(({ outcome }) => outcome === "promoted"),
    excluded: percent(({ hasExclusion }) => hasExclusion),
    median: getQuantile(0.5),
    p95: getQuantile(0.95),
    max: getQuantile(1),
    fixedThresholdRollbacks: THRESHOLDS.map((_, index) =>
      percent(({ baselines }) => baselines[index]?.outcome === "rolled-back"),
    ),
  };
}

interface RunResult {
  outcome: RolloutOutcome;
  conversations: number;
  hasExclusion: boolean;
  baselines: FixedThreshold[];
}

function simulateRollout(scenario: Scenario, random: () => number): RunResult {
  const state = createAnalyzerState();
  const analyzer = new CanaryAnalyzer(state, new Map());
  const baselines = THRESHOLDS.map((threshold) => new FixedThreshold(threshold));
  // Counted here, because an exclusion resets the analyzer's own counts.
  const canaryConversations = new Set<number>();
  const countStepConversations = (): number => canaryConversations.size;
  let generateSample: () => Sample;
  const nextSample = (): Sample => {
    const sample = generateSample();
    for (const baseline of baselines) baseline.addSample(sample);
    return sample;
  };

  const simulateStep = (trafficFraction: number): RolloutOutcome => {
    generateSample = createSampleGenerator(scenario, trafficFraction, random);
    canaryConversations.clear();
    while (countStepConversations() < (scenario.maxConversations ?? DEFAULT_MAX_CONVERSATIONS)) {
      const batch: Sample[] = [];
      for (let remaining = Math.max(1, countStepConversations() * BATCH_GROWTH); remaining > 0; ) {
        const sample = nextSample();
        if (state.excludedTenants.some(({ tenant }) => tenant === sample.tenant)) continue;
        batch.push(sample);
        if (sample.arm !== "canary") continue;
        canaryConversations.add(sample.conversation);
        remaining--;
      }
      analyzer.addSamples(batch, trafficFraction, 0, listActiveTenants(scenario));
      const { finding } = analyzer.getVerdict();
      if (finding === "worse") return "rolled-back";
      if (finding === "no-worse") return "promoted";
    }
    return "held";
  };

  let outcome: RolloutOutcome = "held";
  let conversations = 0;
  for (const percent of scenario.steps) {
    outcome = simulateStep(percent / 100);
    conversations += countStepConversations();
    if (outcome !== "promoted") break;
    analyzer.startNextStep();
  }
  while (baselines.some((baseline) => baseline.outcome === "held")) nextSample();
  return { outcome, conversations, hasExclusion: state.excludedTenants.length > 0, baselines };
}
