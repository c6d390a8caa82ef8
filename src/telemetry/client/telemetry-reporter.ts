import { BatchQueue } from "../../runtime/batch-queue.ts";
import { SINGLETON_NAME, type WorkerContext } from "../../runtime/context.ts";
import { INTERVALS } from "../../runtime/intervals.ts";
import { createStoreUnavailableError, logStoreError, withRpcTimeout } from "../../runtime/rpc.ts";
import { formatLogLine } from "../log-line.ts";
import type { Metrics } from "../metrics.ts";
import { addRequestMetrics, type MetricsBatch } from "../metrics-batch.ts";
import type { ClusterTraffic } from "../recent-traffic.ts";
import type { RequestRecord } from "../request-record.ts";

export interface TelemetryBindings {
  METRICS: DurableObjectNamespace<Metrics>;
  /** Set when self-hosted. */
  SLUICE_LAUNCH_KEY?: string;
}

/** An isolate's request log and metrics. */
export class TelemetryReporter {
  readonly metricsQueue = new BatchQueue<TelemetryBindings, MetricsBatch>({
    flushIntervalMs: INTERVALS.metricsFlushMs,
    createPayload: () => new Map(),
    send: (env, name, { id, payload }) => env.METRICS.getByName(name).recordBatch(id, payload),
  });
  /** One `console.log` costs a tenth of a small request, however many lines it prints. */
  readonly logQueue = new BatchQueue<TelemetryBindings, string[]>({
    flushIntervalMs: 200,
    createPayload: () => [],
    send: async (_env, _destination, { payload }) => console.log(payload.join("\n")),
  });

  recordRequest(context: WorkerContext<TelemetryBindings>, record: RequestRecord): void {
    const line = formatLogLine(record);
    // Not batched on Cloudflare, which attributes each call to its request and indexes it as one JSON value.
    if (context.env.SLUICE_LAUNCH_KEY) this.logQueue.getOpenBatch(context, "stdout").payload.push(line);
    else console.log(line);
    addRequestMetrics(this.metricsQueue.getOpenBatch(context, SINGLETON_NAME).payload, record);
  }

  /** By cluster, over all isolates. Returns undefined if the store is unreachable. */
  async getRecentTraffic(env: TelemetryBindings): Promise<Map<string, ClusterTraffic> | undefined> {
    await this.metricsQueue.flush(env, SINGLETON_NAME);
    return withRpcTimeout(env.METRICS.getByName(SINGLETON_NAME).getRecentTraffic()).catch(
      (error) => void logStoreError(error),
    );
  }

  /** All isolates' metrics as Prometheus text. This isolate's are current, and the others' a few seconds old. */
  async scrapeMetrics(env: TelemetryBindings): Promise<string> {
    await this.metricsQueue.flush(env, SINGLETON_NAME);
    return withRpcTimeout(env.METRICS.getByName(SINGLETON_NAME).getPrometheusText()).catch((error: unknown) => {
      logStoreError(error);
      throw createStoreUnavailableError();
    });
  }
}
