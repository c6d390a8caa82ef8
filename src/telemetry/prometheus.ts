import { METRICS, type Metric, type MetricName, type MetricsBatch } from "./metrics-batch.ts";

const COMMON_LABELS = ["model", "version", "cluster"];

/** Prometheus's text format, version 0.0.4. */
export function formatPrometheusText(batch: MetricsBatch): string {
  const lines = Object.entries<Metric>(METRICS).flatMap(([name, metric]) => [
    `# HELP sluice_${name} ${metric.help}`,
    `# TYPE sluice_${name} ${metric.bounds ? "histogram" : "counter"}`,
    ...[...batch].flatMap(([labelKey, metricValues]) => {
      const values = metricValues[name as MetricName];
      const labels = JSON.parse(labelKey).map((value: string, index: number) =>
        formatLabel(COMMON_LABELS[index], value),
      );
      return values ? formatSamples(`sluice_${name}`, metric, labels.join(), values) : [];
    }),
  ]);
  return `${lines.join("\n")}\n`;
}

function formatSamples(name: string, metric: Metric, labels: string, values: Record<string, number>): string[] {
  const { label, bounds, scale = 1 } = metric;
  if (!bounds) {
    return Object.entries(values).map(
      ([key, value]) => `${name}{${labels}${label ? `,${formatLabel(label, key)}` : ""}} ${value / scale}`,
    );
  }
  const { sum = 0, ...counts } = values;
  const countUpTo = (bound: number): number =>
    Object.entries(counts).reduce((total, [key, count]) => (Number(key) <= bound ? total + count : total), 0);
  const count = countUpTo(Number.POSITIVE_INFINITY);
  return [
    ...bounds.map((bound) => `${name}_bucket{${labels},le="${bound / scale}"} ${countUpTo(bound)}`),
    `${name}_bucket{${labels},le="+Inf"} ${count}`,
    `${name}_sum{${labels}} ${sum / scale}`,
    `${name}_count{${labels}} ${count}`,
  ];
}

function formatLabel(label: string | undefined, value: string): string {
  return `${label}="${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
