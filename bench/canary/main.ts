// Runs the canary analyzer on simulated traffic and prints a Markdown table. Exits with 1 if a target is missed.
import { SCENARIOS } from "./scenarios.ts";
import { simulateScenario, THRESHOLDS } from "./simulation.ts";

const RUN_COUNT = 1000;

function printRow(cells: string[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

const headings = [
  "Traffic",
  "Share",
  "Rolled back",
  "Promoted",
  "Tenant moved",
  "Median",
  "95th percentile",
  "Maximum",
];
headings.push(...THRESHOLDS.map((threshold) => `Fixed ${threshold}%: rolled back`));
printRow(headings);
printRow(headings.map((_, column) => (column === 0 ? "---" : "---:")));

const formatPercent = (value: number): string => `${value.toFixed(1)}%`;
for (const scenario of SCENARIOS) {
  const result = simulateScenario(scenario, RUN_COUNT);
  printRow([
    scenario.title,
    scenario.steps.map((step) => `${step}%`).join(", "),
    ...[result.rolledBack, result.promoted, result.excluded].map(formatPercent),
    ...[result.median, result.p95, result.max].map((count) => count.toLocaleString("en-US")),
    ...result.fixedThresholdRollbacks.map(formatPercent),
  ]);
  for (const { metric, maxValue } of scenario.targets) {
    if (result[metric] <= maxValue) continue;
    console.error(
      `Missed: "${scenario.title}" has ${metric} ${result[metric]}, and the target is at most ${maxValue}.`,
    );
    process.exitCode = 1;
  }
}
