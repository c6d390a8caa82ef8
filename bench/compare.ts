/** Compares the gateways in front of one simulated cluster. */

import { sluice } from "./gateways/sluice.ts";
import { type BenchmarkTarget, direct, type RunningGateway } from "./gateways/target.ts";
import { type BenchmarkHarness, logProgress, withHarness } from "./harness.ts";
import { measureCases } from "./measure.ts";
import { reduceLoad, SCALE, type Scaling, type Workload } from "./workloads.ts";

/** Milliseconds by target id. */
export type MillisecondsByTarget = Record<string, number>;

export interface ComparisonResults {
  targets: BenchmarkTarget[];
  workloads: Map<Workload, MillisecondsByTarget>;
  /** CPU time at `SCALE` times the base size, divided by CPU time at the base size. */
  scalings: Map<Scaling, number>;
  isPinned: boolean;
}

export function compareTargets(
  targets: BenchmarkTarget[],
  rows: (Workload | Scaling)[],
  rounds: number,
): Promise<ComparisonResults> {
  const allTargets = [direct, ...targets];
  return withHarness(allTargets, {}, async (harness) => {
    const results: ComparisonResults = {
      targets,
      workloads: new Map(),
      scalings: new Map(),
      isPinned: harness.isPinned,
    };
    const sluiceGateway = harness.gateways.get(sluice.id);
    for (const row of rows) {
      logProgress(row.title);
      if ("load" in row) results.workloads.set(row, await measureWorkload(harness, allTargets, row, rounds));
      else if (sluiceGateway) results.scalings.set(row, await measureScaling(harness, sluiceGateway, row, rounds));
    }
    return results;
  });
}

async function measureWorkload(
  harness: BenchmarkHarness,
  targets: BenchmarkTarget[],
  workload: Workload,
  rounds: number,
): Promise<MillisecondsByTarget> {
  const cases = targets
    .filter((target) => target !== direct || workload.load.metric === "added-latency")
    .filter(({ workloadIds }) => workloadIds?.includes(workload.id) ?? true)
    .map(({ id, loadFraction }) => ({
      id,
      gateway: harness.gateways.get(id) as RunningGateway,
      load: reduceLoad(workload.load, loadFraction),
    }));
  const { [direct.id]: baselineMs = 0, ...measurements } = await measureCases(harness.simulator, cases, rounds);
  return Object.fromEntries(Object.entries(measurements).map(([id, milliseconds]) => [id, milliseconds - baselineMs]));
}

async function measureScaling(
  { simulator }: BenchmarkHarness,
  gateway: RunningGateway,
  { buildLoad }: Scaling,
  rounds: number,
): Promise<number> {
  const cases = [
    { id: "base", gateway, load: buildLoad(1) },
    { id: "scaled", gateway, load: buildLoad(SCALE) },
  ];
  const { base, scaled } = await measureCases(simulator, cases, rounds);
  return Number(scaled) / Number(base);
}
