import { formatNumber } from "../core/format.ts";
import { type ArmStats, computeRatio } from "./arm-stats.ts";
import { type PairedLatencyTest, SLOWDOWN_RATIO } from "./latency.ts";
import type { Arm } from "./sample.ts";

type StatsByArm = Record<Arm, ArmStats>;

export function formatPercent(numerator: number, denominator = 1): string {
  return `${(100 * (computeRatio(numerator, denominator) ?? 0)).toFixed(1)}%`;
}

export function describeFaultRates(armStats: StatsByArm): string {
  return `faults: ${formatComparison(armStats, (stats) => stats.faulty)}`;
}

/** Names the output error with the canary's largest excess rate, and adds the total rate if there are others. */
export function describeLeadingError(armStats: StatsByArm): string {
  const { canary, stable } = armStats;
  const getRate = (stats: ArmStats, kind: string): number =>
    computeRatio(stats.flaws[kind] ?? 0, stats.conversations) ?? 0;
  const getExcessRate = (kind: string): number => getRate(canary, kind) - getRate(stable, kind);
  const [kind] = Object.keys(canary.flaws).sort((left, right) => getExcessRate(right) - getExcessRate(left));
  if (kind === undefined) return describeFaultRates(armStats);
  const leading = `${kind.replaceAll("-", " ")}: ${formatComparison(armStats, (stats) => stats.flaws[kind] ?? 0)}`;
  if (canary.flaws[kind] === canary.faulty) return leading;
  const [canaryRate, stableRate] = [canary, stable].map((stats) => formatPercent(stats.faulty, stats.conversations));
  return `${leading} (all faults: ${canaryRate} against ${stableRate})`;
}

export function describeSlowdown(metricName: string, { muchSlowerCount, pairCount }: PairedLatencyTest): string {
  const count = `${formatNumber(muchSlowerCount)} of ${formatNumber(pairCount)}`;
  return `${metricName}: over ${SLOWDOWN_RATIO} times as long as on stable, at a similar token count, in ${count} conversations`;
}

function formatComparison({ canary, stable }: StatsByArm, count: (stats: ArmStats) => number): string {
  const [canaryRate, stableRate] = [canary, stable].map(
    (stats) => `${formatPercent(count(stats), stats.conversations)} of ${formatNumber(stats.conversations)}`,
  );
  return `${canaryRate} conversations, against ${stableRate}`;
}
