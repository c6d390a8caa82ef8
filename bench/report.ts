/** Formats results as Markdown tables or JSON. */
import type { ComparisonResults } from "./compare.ts";
import type { FamilyResults } from "./families.ts";
import { INTERVALS, sluice, VARIANTS } from "./gateways/sluice.ts";
import { compareWithGoals, type GoalComparison, SPLITTER_GOAL } from "./goals.ts";
import type { InputResult } from "./inputs/run.ts";
import type { SplitterResult } from "./splitter/run.ts";
import type { StartupResults } from "./startup.ts";
import { type Metric, SCALE, SCALING_TARGET, type Workload } from "./workloads.ts";

export interface Machine {
  cpu: string;
  cores: number;
  node: string;
  pinned: boolean;
  rounds: number;
}

const UNITS: Record<Metric, { name: string; perMs: number }> = {
  "cpu-per-request": { name: "CPU ms per request", perMs: 1 },
  "cpu-per-token": { name: "CPU µs per token", perMs: 1000 },
  "added-latency": { name: "ms", perMs: 1 },
};

export function formatJsonReport(results: ComparisonResults, splitter: SplitterResult[], machine: Machine): string {
  const comparisons = compareWithGoals(results, splitter);
  const primaryComparisons = comparisons.filter(({ id }, index) => id !== comparisons[index - 1]?.id);
  return formatRoundedJson({
    ratios: Object.fromEntries(primaryComparisons.map(({ id, ratio }) => [id, ratio])),
    goals: comparisons.map(({ title: _, baseline, ...comparison }) => ({ ...comparison, baseline: baseline.id })),
    milliseconds: Object.fromEntries([...results.workloads].map(([{ id }, measurements]) => [id, measurements])),
    scaling: Object.fromEntries([...results.scalings].map(([{ id }, ratio]) => [id, ratio])),
    splitter,
    machine,
  });
}

export function formatTextReport(results: ComparisonResults, splitter: SplitterResult[], machine: Machine): string {
  const scalingRows = [...results.scalings].map(([{ title }, ratio]) => [
    title,
    formatRounded(ratio),
    formatVerdict(ratio, SCALING_TARGET),
  ]);
  const { cpu, cores, node, pinned, rounds } = machine;
  return [
    formatMeasurementTable(results),
    formatGoalTable(compareWithGoals(results, splitter)),
    formatVariantTable(results),
    formatTable([`Sluice at ${SCALE} times the size`, "CPU time ratio", "Target"], scalingRows),
    formatSplitterTable(splitter),
    `${cpu}, ${cores} cores, ${pinned ? "pinned" : "not pinned"}, Node ${node}. Medians of ${rounds} rounds.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

const SLUICE_VARIANTS = [...VARIANTS, ...INTERVALS];

function formatMeasurementTable({ targets, workloads }: ComparisonResults): string {
  const columns = targets.filter((variant) => !SLUICE_VARIANTS.includes(variant));
  const rows = [...workloads].map(([{ title, load }, measurements]) => {
    const { name, perMs } = UNITS[load.metric];
    return [title, name, ...columns.map(({ id }) => formatRounded(measurements[id], perMs))];
  });
  return formatTable(["Workload", "Unit", ...columns.map(({ title }) => title)], rows);
}

function formatGoalTable(comparisons: GoalComparison[]): string {
  const rows = comparisons.flatMap(({ title, baseline, ratio, limitedRatio, target, stretch }) => {
    if (ratio === undefined) return [];
    return [
      [
        title,
        baseline.title,
        formatRounded(ratio),
        formatVerdict(ratio, target),
        formatVerdict(ratio, stretch),
        formatRounded(limitedRatio),
      ],
    ];
  });
  return formatTable(["Workload", "Against", "Ratio", "Target", "Stretch", "Ratio with limits"], rows);
}

function formatVariantTable({ workloads }: ComparisonResults): string {
  const rows = SLUICE_VARIANTS.flatMap(({ id, title }) =>
    [...workloads].flatMap(([workload, { [id]: milliseconds, [sluice.id]: defaultMs }]) => {
      const { name, perMs } = UNITS[workload.load.metric];
      return milliseconds && defaultMs
        ? [[title, workload.title, name, formatRounded(milliseconds, perMs), formatRounded(milliseconds / defaultMs)]]
        : [];
    }),
  );
  return formatTable(["Sluice with", "Workload", "Unit", "Value", "Ratio to default"], rows);
}

export function formatSplitterTable(results: SplitterResult[]): string {
  const { baseline, target } = SPLITTER_GOAL;
  const { name, perMs } = UNITS["cpu-per-token"];
  const rows = results.map(({ family, output, ours, theirs, ratio }) => {
    const result = ratio === undefined ? "SGLang's output differs" : formatVerdict(ratio, target);
    return [family, output, formatRounded(ours, perMs), formatRounded(theirs, perMs), formatRounded(ratio), result];
  });
  return formatTable(["Family", "Output", `Splitter, ${name}`, baseline.title, "Ratio", "Target"], rows);
}

export function formatStartupTables({ sizes, coldStarts }: StartupResults): string {
  const formatKibibytes = (bytes: number): string => String(Math.round(bytes / 1024));
  const sizeRows = sizes.map(({ title, bytes, gzipped }) => [title, formatKibibytes(bytes), formatKibibytes(gzipped)]);
  const coldStartRows = coldStarts.map(({ title, listenCpu, firstCpu, firstLatency, secondLatency }) => {
    return [
      title,
      ...[listenCpu, firstCpu, firstLatency, secondLatency].map((milliseconds) => formatRounded(milliseconds)),
    ];
  });
  const timeHeaders = ["CPU ms until it listens", "First request, CPU ms", "First request, ms", "Second request, ms"];
  return `${formatTable(["Code", "KiB", "Gzipped"], sizeRows)}\n\n${formatTable(["New workerd process", ...timeHeaders], coldStartRows)}`;
}

export function formatJsonFamilyReport(results: FamilyResults): string {
  const indexById = (measurements: Map<Workload, number>): object =>
    Object.fromEntries([...measurements].map(([{ id }, milliseconds]) => [id, milliseconds]));
  return formatRoundedJson({
    milliseconds: Object.fromEntries([...results].map(([name, measurements]) => [name, indexById(measurements)])),
  });
}

export function formatTextFamilyReport(results: FamilyResults): string {
  const [first = []] = results.values();
  const titles = [...first].map(([{ title, load }]) => `${title}, ${UNITS[load.metric].name}`);
  const rows = [...results].map(([name, measurements]) => [
    name,
    ...[...measurements].map(([{ load }, milliseconds]) => formatRounded(milliseconds, UNITS[load.metric].perMs)),
  ]);
  return `${formatTable(["Family", ...titles], rows)}\n\nTemplates are the simulator's mocks. A checkpoint's template may cost more.`;
}

export function formatInputTable(results: InputResult[]): string {
  const rows = results.map(({ title, api, metric, milliseconds, ratio }) => {
    const { name, perMs } = UNITS[metric];
    const measurements = milliseconds.map((value) => formatRounded(value, perMs));
    return [title, api, name, ...measurements, formatRounded(ratio), formatVerdict(ratio, SCALING_TARGET)];
  });
  return formatTable(["Input", "API", "Unit", "Size 1", `Size ${SCALE}`, "Time ratio", "Target"], rows);
}

export function formatRoundedJson(report: object): string {
  return JSON.stringify(report, (_, value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value));
}

export function formatRounded(value: number | undefined, factor = 1): string {
  return value === undefined ? "" : String(Number((value * factor).toPrecision(3)));
}

function formatVerdict(ratio: number, limit: number | undefined): string {
  return limit === undefined ? "" : `≤ ${limit}: ${ratio <= limit ? "met" : "missed"}`;
}

export function formatTable(headers: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const widths = headers.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const formatRow = (cells: string[]): string =>
    `| ${cells.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join(" | ")} |`;
  return [headers, widths.map((width) => "-".repeat(width)), ...rows].map(formatRow).join("\n");
}
