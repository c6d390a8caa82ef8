import { type Attempt, getBilledUsage, type RequestRecord, SHADOW_API } from "./request-record.ts";

/** Every metric is a sum, so batches from any isolates can be merged in any order. */
export interface Metric {
  help: string;
  /** Its one label besides `model`, `version` and `cluster`. */
  label?: string;
  /** The upper bounds of its buckets, if it is a histogram. */
  bounds?: readonly number[];
  /** Stored units per exported unit. Integers add up without rounding drift. */
  scale?: number;
}

export const METRICS = {
  requests_total: { help: "Requests that have ended, by HTTP status.", label: "status" },
  errors_total: {
    help: "Requests that were rejected, failed mid-stream or were cancelled by the client.",
    label: "kind",
  },
  shadow_copies_total: { help: "Shadow copies that have ended: ok, or the kind of error.", label: "result" },
  cluster_faults_total: { help: "Attempts that a cluster did not serve, even if another did.", label: "kind" },
  recoveries_total: { help: "Broken streams that were recovered, and reasoning that was ended.", label: "kind" },
  output_flaws_total: { help: "Requests whose model output had an error of this kind.", label: "kind" },
  prompt_tokens_total: { help: "Prompt tokens, cached ones included." },
  cached_tokens_total: { help: "Prompt tokens that the prefix cache held." },
  completion_tokens_total: { help: "Completion tokens, reasoning included." },
  reasoning_tokens_total: { help: "Completion tokens that were reasoning." },
  cost_usd_total: { help: "What was charged, in US dollars.", scale: 1e9 },
  time_to_first_token_seconds: {
    help: "From a request's arrival to its first token, failover included.",
    bounds: [25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 120_000],
    scale: 1000,
  },
  tokens_per_second: {
    help: "The decode speed of a finished response after its first token.",
    bounds: [5, 10, 20, 30, 40, 60, 80, 120, 160, 240, 500, 1000],
  },
} as const satisfies Record<string, Metric>;

export type MetricName = keyof typeof METRICS;

/** By metric, and then by its label's value. A histogram has a count under each bound, and its `sum`. */
type MetricValues = Partial<Record<MetricName, Record<string, number>>>;

/** By label key, which is `[model, version, cluster]` as JSON. */
export type MetricsBatch = Map<string, MetricValues>;

export function addRequestMetrics(batch: MetricsBatch, record: RequestRecord): void {
  const { model, startedAt, endedAt, error, attempts } = record;
  const { version, cluster, firstTokenAt } = attempts.at(-1) ?? {};
  const values = getMetricValues(batch, model, version, cluster);
  if (record.api === SHADOW_API) {
    incrementMetric(values, "shadow_copies_total", error ?? "ok", 1);
    return;
  }
  for (const attempt of attempts) addAttemptMetrics(batch, model, attempt);
  incrementMetric(values, "requests_total", record.status, 1);
  if (error) incrementMetric(values, "errors_total", error, 1);
  if (cluster === undefined) return;

  const usage = getBilledUsage(attempts);
  incrementMetric(values, "prompt_tokens_total", "", usage.promptTokens);
  incrementMetric(values, "cached_tokens_total", "", usage.cachedTokens);
  incrementMetric(values, "completion_tokens_total", "", usage.completionTokens);
  incrementMetric(values, "reasoning_tokens_total", "", usage.reasoningTokens);
  incrementMetric(values, "cost_usd_total", "", record.nanoUsd);
  if (firstTokenAt === undefined) return;

  observeHistogram(values, "time_to_first_token_seconds", firstTokenAt - startedAt);
  if (!error && usage.completionTokens > 1 && endedAt > firstTokenAt) {
    observeHistogram(values, "tokens_per_second", (1000 * (usage.completionTokens - 1)) / (endedAt - firstTokenAt));
  }
}

/** Counts under the version of `attempt`, which need not be the one that served the request. */
function addAttemptMetrics(batch: MetricsBatch, model: string | undefined, attempt: Attempt): void {
  const increment = (cluster: string | undefined, name: MetricName, kind: string): void =>
    incrementMetric(getMetricValues(batch, model, attempt.version, cluster), name, kind, 1);
  for (const { cluster, kind } of attempt.upstreamErrors) increment(cluster, "cluster_faults_total", kind);
  for (const kind of attempt.recoveries) increment(attempt.cluster, "recoveries_total", kind);
  for (const kind of attempt.outputErrors) increment(attempt.cluster, "output_flaws_total", kind);
}

export function mergeMetricValues(total: MetricValues, addition: MetricValues): MetricValues {
  for (const [name, values] of Object.entries(addition)) {
    for (const [key, value] of Object.entries(values)) incrementMetric(total, name as MetricName, key, value);
  }
  return total;
}

/** `model` and `version` are config ids, never a client's text, so the number of label sets is bounded. */
function getMetricValues(batch: MetricsBatch, model = "", version = "", cluster = ""): MetricValues {
  const labelKey = JSON.stringify([model, version, cluster]);
  const values = batch.get(labelKey) ?? {};
  batch.set(labelKey, values);
  return values;
}

function incrementMetric(metricValues: MetricValues, name: MetricName, key: string | number, amount: number): void {
  metricValues[name] ??= {};
  const values = metricValues[name];
  values[key] = (values[key] ?? 0) + amount;
}

function observeHistogram(
  metricValues: MetricValues,
  name: "time_to_first_token_seconds" | "tokens_per_second",
  value: number,
): void {
  incrementMetric(
    metricValues,
    name,
    METRICS[name].bounds.find((bound) => value <= bound) ?? Number.POSITIVE_INFINITY,
    1,
  );
  incrementMetric(metricValues, name, "sum", value);
}
