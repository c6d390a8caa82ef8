// Kills one of two simulated regions while streams are open, and reports what each gateway's clients received.
import { cpus } from "node:os";
import { formatTable } from "../report.ts";
import { type FailoverResult, LATE_STREAM_COUNT, runFailoverExperiment, STREAM_COUNT } from "./experiment.ts";
import { FAILOVER_TARGETS } from "./gateways.ts";
import { TOKEN_MS } from "./questions.ts";

const ROWS: Record<string, (result: FailoverResult) => string | number> = {
  "Streams open on the region when it was killed": ({ openAtKill }) => openAtKill,
  Completed: ({ completed }) => completed,
  "Same text as baseline": ({ sameText }) => sameText,
  "Same usage as baseline": ({ sameUsage }) => sameUsage,
  "Tenant metered as baseline": ({ isMeteredSame: isSame }) =>
    isSame === undefined ? "no meter" : isSame ? "yes" : "no",
  "Longest gap between tokens, max / median, ms": ({ maxGapsMs }) => formatMaxAndMedian(maxGapsMs),
  "The same in the baseline run": ({ baselineMaxGapsMs }) => formatMaxAndMedian(baselineMaxGapsMs),
  [`Completed, of ${LATE_STREAM_COUNT} started after the kill`]: ({ lateCompleted }) => lateCompleted,
};

function formatMaxAndMedian(gapsMs: number[]): string {
  const sorted = gapsMs.map(Math.round).sort((a, b) => b - a);
  return sorted.length > 0 ? `${sorted[0]} / ${sorted[sorted.length >> 1]}` : "none completed";
}

const results: FailoverResult[] = [];
for (const target of FAILOVER_TARGETS) results.push(await runFailoverExperiment(target));

const rows = Object.entries(ROWS).map(([title, formatCell]) => [title, ...results.map(formatCell).map(String)]);
console.log(formatTable([`Of ${STREAM_COUNT} streams`, ...FAILOVER_TARGETS.map(({ title }) => title)], rows));
console.log(`\nThe clusters are simulated: ${1000 / TOKEN_MS} tokens/s per stream, and no prefill time.`);
console.log(`${cpus()[0]?.model}, ${cpus().length} cores, Node ${process.versions.node}.`);

const [sluiceResult] = results;
const hasPassed =
  sluiceResult?.isMeteredSame &&
  Math.min(sluiceResult.openAtKill, sluiceResult.completed, sluiceResult.sameText, sluiceResult.sameUsage) ===
    STREAM_COUNT;
if (!hasPassed) process.exitCode = 1;
