// Charts and statistics that compare a rollout's two arms.
import type { VNode } from "preact";
import type { RolloutDetails } from "../../control/contract/responses.ts";
import type { Summary } from "../../rollouts/arm-stats.ts";
import { Chart } from "../components/chart.tsx";
import type { ChartSpec, Series } from "../components/chart-options.ts";
import { Card, EmptyState } from "../components/page.tsx";
import { type Column, Table } from "../components/table.tsx";
import { formatInteger, formatPercent, formatTimestamp } from "../format.ts";

type Arm = keyof Summary;
type MetricRow = [title: string, read: (arm: Summary[Arm]) => string];

const COLORS: Record<Arm, number> = { stable: 0, canary: 1 };
const ARMS: Arm[] = ["stable", "canary"];

function formatMean(value: number | null, unit = ""): string {
  return value === null ? "–" : formatInteger(value) + unit;
}

const METRIC_ROWS: MetricRow[] = [
  ["Conversations", ({ conversations }) => formatInteger(conversations)],
  ["With an error", ({ faulty }) => formatInteger(faulty)],
  ["Time to first token", ({ firstTokenMs }) => formatMean(firstTokenMs, " ms")],
  ["Tokens per second", ({ tokensPerSecond }) => formatMean(tokensPerSecond)],
  ["Reasoning tokens", ({ reasoningTokens }) => formatMean(reasoningTokens)],
];

export function RolloutMetrics(rollout: RolloutDetails): VNode {
  const { timeline, summary, stable, version, plan } = rollout;
  const points = timeline.map((point) => point.summary);
  if (![summary, ...points].some((point) => ARMS.some((arm) => point[arm].conversations > 0)))
    return <EmptyState title="No samples yet">The charts start with this model's first conversations.</EmptyState>;

  const labels: Record<Arm, string> = { stable: `Stable ${stable}`, canary: `New ${version}` };
  const rates = ARMS.map((arm): Series => {
    const getValues = (field: "rate" | "lower" | "upper"): Series["values"] =>
      points.map((point) => (point[arm].conversations > 0 ? point[arm][field] : null));
    const bounds = { lower: getValues("lower"), upper: getValues("upper") };
    return { label: labels[arm], color: COLORS[arm], values: getValues("rate"), bounds };
  });
  const trafficPoints = getTrafficPoints(rollout);
  const trafficSeries = {
    label: labels.canary,
    color: COLORS.canary,
    values: trafficPoints.map((point) => point.percent / 100),
  };
  const errorRows = Object.keys({ ...summary.canary.flaws, ...summary.stable.flaws }).map(
    (errorKind): MetricRow => [
      `… ${errorKind.replaceAll("-", " ")}`,
      (arm) => formatInteger(arm.flaws[errorKind] ?? 0),
    ],
  );
  const columns = ARMS.map(
    (arm): Column<MetricRow> => ({
      title: labels[arm],
      kind: "number",
      renderCell: ([, formatMetric]) => formatMetric(summary[arm]),
    }),
  );

  return (
    <div class="two-columns wide-first">
      <Card
        title="Error rate"
        aside={<span class="muted">Shaded: 95% confidence bounds. Counts reset at each step.</span>}
      >
        <Chart
          label="Error rate of each arm"
          kind="lines"
          height={390}
          series={rates}
          yMax={computeYMax(points)}
          {...buildAxes(timeline)}
        />
      </Card>
      <div class="stack">
        <Card title="Share of conversations">
          <Chart
            label={`Share of the ${plan.kind}`}
            kind="steps"
            height={110}
            series={[trafficSeries]}
            yMax={1}
            {...buildAxes(trafficPoints)}
          />
        </Card>
        <div class="card narrow">
          <Table
            label="Both arms at this step"
            rows={METRIC_ROWS.toSpliced(2, 0, ...errorRows)}
            getRowKey={([title]) => title}
            columns={[{ title: "At this step", renderCell: ([title]) => title }, ...columns]}
          />
        </div>
      </div>
    </div>
  );
}

function buildAxes(points: { at: string }[]): Pick<ChartSpec, "times" | "formatTime" | "formatValue"> {
  return { times: points.map(({ at }) => Date.parse(at)), formatTime: formatTimestamp, formatValue: formatPercent };
}

/**
 * The timeline records only traffic percentages that produced samples, so the current one is appended after a promotion
 * or rollback.
 */
function getTrafficPoints({ timeline, percent, changedAt }: RolloutDetails): { at: string; percent: number }[] {
  const last = timeline.at(-1);
  if (!last || last.percent === percent) return timeline;
  return [...timeline, { at: changedAt > last.at ? changedAt : last.at, percent }];
}

/**
 * A step's first upper bounds are near 100% and would flatten the chart, so the y axis fits the median upper bound and
 * the latest rates.
 */
function computeYMax(points: Summary[]): number {
  const upperBounds = points.map(({ stable, canary }) => Math.max(stable.upper, canary.upper));
  const median = upperBounds.toSorted((left, right) => left - right)[upperBounds.length >> 1] ?? 1;
  const latestRates = ARMS.map((arm) => points.at(-1)?.[arm].rate ?? 0);
  return Math.min(1, 1.6 * Math.max(median, ...latestRates));
}
