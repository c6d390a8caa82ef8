/** The first phase: a steady load with every client behavior and fault, followed by a check for leaks. */
import { setTimeout as sleep } from "node:timers/promises";
import { getCpuMs } from "../cpu.ts";
import { formatTable } from "../report.ts";
import { getRolloutState, runAdminOperations } from "./admin-operations.ts";
import { Audit } from "./audit.ts";
import type { SoakEnvironment } from "./environment.ts";
import { runLoad, UNRESPONSIVE_TIMEOUT_MS } from "./load.ts";
import { FULL_MIX, type TrafficMix } from "./plan.ts";
import { countConnections, type ProcessStats, readProcessStats } from "./process-stats.ts";

const SAMPLE_MS = 1000;
const PERIOD_COUNT = 10;
/** workerd closes a pooled connection after 5 idle seconds. */
const IDLE_MS = 8000;
/** Growth and coverage are not evaluated for a shorter run, which is mostly warm-up. */
const MIN_EVALUATED_DURATION_MS = 600_000;
const MAX_GROWTH_RATIO = 1.1;
/** A generation that is not cancelled continues for a median of over 1 s. */
const MAX_CANCEL_MS = 600;

const RESPONSIVE_MIX: TrafficMix = {
  ...FULL_MIX,
  behaviors: FULL_MIX.behaviors.filter((behavior) => behavior !== "unresponsive"),
};

/** Prints the results and returns the violations. */
export async function runSteadyPhase(
  environment: SoakEnvironment,
  seed: number,
  durationMs: number,
): Promise<string[]> {
  const { pid } = environment.gateway;
  const audit = new Audit();
  const samples: ProcessStats[] = [];
  const endAt = performance.now() + durationMs;
  const getMix = (): TrafficMix | undefined => {
    const remainingMs = endAt - performance.now();
    if (remainingMs <= 0) return undefined;
    return remainingMs > UNRESPONSIVE_TIMEOUT_MS ? FULL_MIX : RESPONSIVE_MIX;
  };
  const sampler = setInterval(() => getMix() && samples.push(readProcessStats(pid)), SAMPLE_MS);
  await Promise.all([
    runLoad(environment, { seed, firstNumber: 0, getMix, onTrace: (trace) => audit.checkRequest(trace) }),
    runAdminOperations(environment, audit, durationMs),
  ]).finally(() => clearInterval(sampler));
  await sleep(IDLE_MS);

  const { openGenerationCount, lateCallCount, urls } = environment.clusters;
  const leaks = {
    generations: openGenerationCount,
    "calls after their request": lateCallCount,
    connections: countConnections(pid, urls),
  };
  const { descriptors } = readProcessStats(pid);
  const ledgers = await environment.getUsage();
  audit.reconcileLedgers(ledgers);
  for (const [label, count] of Object.entries(leaks)) if (count > 0) audit.violations.push(`${count} ${label} leaked`);
  if (computeRoundedMedian(audit.cancelMs) > MAX_CANCEL_MS)
    audit.violations.push(`The median time from disconnect to cancellation exceeds ${MAX_CANCEL_MS} ms`);
  if (durationMs >= MIN_EVALUATED_DURATION_MS)
    audit.violations.push(...findResourceGrowth(samples), ...findCoverageGaps(audit));

  const tokens = [...ledgers.values()].reduce((sum, row) => sum + row.promptTokens + row.completionTokens, 0);
  const summaryRows = [
    ...[...audit.counts].sort(([a], [b]) => a.localeCompare(b)),
    ["rollout", await getRolloutState(environment)],
    ["tokens in the ledgers", tokens],
    ["ms from disconnect to the generation's end, median / max", formatMedianAndMax(audit.cancelMs)],
    ...Object.entries(leaks).map(([label, count]) => [`leaked: ${label}`, count]),
    ["descriptors when idle", descriptors],
    ["gateway's share of a core", `${Math.round((100 * getCpuMs(pid)) / durationMs)}%`],
  ];
  console.log(
    `${formatTable(
      ["Steady load", ""],
      summaryRows.map((row) => row.map(String)),
    )}\n`,
  );
  console.log(`${formatPeriodTable(samples, durationMs)}\n`);
  return audit.violations;
}

/** Reports each behavior, fault, recovery and version that never occurred, since the run did not test it. */
function findCoverageGaps({ counts }: Audit): string[] {
  const expected = [
    ...FULL_MIX.behaviors.map((behavior) => `client: ${behavior}`),
    ...FULL_MIX.faults.map((fault) => `cluster fault: ${fault}`),
    ...["recovery: continued", "recovery: restarted", "version: a", "version: b"],
  ];
  return expected.filter((label) => !counts.has(label)).map((label) => `The run had no case of "${label}"`);
}

/** Compares the last quarter of `samples` with the second. The first quarter is warm-up. */
function findResourceGrowth(samples: ProcessStats[]): string[] {
  const [, early = [], , late = []] = splitSamples(samples, 4);
  return (["megabytes", "descriptors"] as const).flatMap((stat) => {
    const [from = 0, to = 0] = [early, late].map((part) => computeRoundedMedian(part.map((sample) => sample[stat])));
    return to > from * MAX_GROWTH_RATIO ? [`The median of ${stat} grew from ${from} to ${to}`] : [];
  });
}

function formatPeriodTable(samples: ProcessStats[], durationMs: number): string {
  const rows = splitSamples(samples, PERIOD_COUNT).map((part, index) => [
    (((index + 1) * durationMs) / PERIOD_COUNT / 60_000).toFixed(1),
    formatMedianAndMax(part.map(({ megabytes }) => megabytes)),
    formatMedianAndMax(part.map(({ descriptors }) => descriptors)),
  ]);
  return formatTable(["To minute", "Memory in MB, median / max", "Descriptors, median / max"], rows);
}

function splitSamples(samples: ProcessStats[], partCount: number): ProcessStats[][] {
  const size = samples.length / partCount;
  return Array.from({ length: partCount }, (_, index) => samples.slice(index * size, (index + 1) * size));
}

function computeRoundedMedian(values: number[]): number {
  return Math.round([...values].sort((a, b) => a - b)[values.length >> 1] ?? 0);
}

function formatMedianAndMax(values: number[]): string {
  return `${computeRoundedMedian(values)} / ${Math.round(Math.max(0, ...values))}`;
}
