// Each cluster's recent traffic, derived from the metrics batches that isolates already send.
import type { MetricsBatch } from "./metrics-batch.ts";

const MINUTE_MS = 60_000;
/** The current minute and the previous one. */
const RETAINED_MINUTES = 2;

/** Stored, so its field names are fixed. */
export interface ClusterTraffic {
  /** Requests that got a first token from the cluster. */
  answered: number;
  failed: number;
  /** Summed over the `answered` requests. */
  firstTokenMs: number;
}

/** By epoch minute, and then by cluster id. */
export type TrafficByMinute = Map<number, Map<string, ClusterTraffic>>;

export function addBatchTraffic(minutes: TrafficByMinute, batch: MetricsBatch, now: number): TrafficByMinute {
  const minute = Math.floor(now / MINUTE_MS);
  const clusters = new Map(minutes.get(minute));
  for (const [labelKey, values] of batch) {
    const [, , cluster] = JSON.parse(labelKey) as [string, string, string];
    const { sum = 0, ...buckets } = values.time_to_first_token_seconds ?? {};
    const answered = Object.values(buckets).reduce((total, count) => total + count, 0);
    addClusterTraffic(clusters, cluster, {
      answered,
      failed: values.cluster_faults_total?.failed ?? 0,
      firstTokenMs: sum,
    });
  }
  return filterRecentMinutes(minutes, now).set(minute, clusters);
}

export function sumRecentTraffic(minutes: TrafficByMinute, now: number): Map<string, ClusterTraffic> {
  const totals = new Map<string, ClusterTraffic>();
  for (const clusters of filterRecentMinutes(minutes, now).values())
    for (const [id, traffic] of clusters) addClusterTraffic(totals, id, traffic);
  return totals;
}

function filterRecentMinutes(minutes: TrafficByMinute, now: number): TrafficByMinute {
  return new Map([...minutes].filter(([minute]) => minute > Math.floor(now / MINUTE_MS) - RETAINED_MINUTES));
}

function addClusterTraffic(totals: Map<string, ClusterTraffic>, cluster: string, addition: ClusterTraffic): void {
  const { answered = 0, failed = 0, firstTokenMs = 0 } = totals.get(cluster) ?? {};
  totals.set(cluster, {
    answered: answered + addition.answered,
    failed: failed + addition.failed,
    firstTokenMs: firstTokenMs + addition.firstTokenMs,
  });
}
