// All state that an isolate's requests share. Other modules keep none, apart from memoized pure functions.
import type { Snapshot } from "../config/snapshot.ts";
import { SampleReporter } from "../rollouts/client/sample-reporter.ts";
import { ActiveTenants } from "../routing/active-tenants.ts";
import { OutlierDetector } from "../routing/outlier-detector.ts";
import { Quarantine } from "../routing/quarantine.ts";
import { SINGLETON_NAME } from "../runtime/context.ts";
import { StaleWhileRevalidateCache } from "../runtime/stale-while-revalidate-cache.ts";
import { ClusterRegistry } from "../sglang/cluster-registry.ts";
import { TelemetryReporter } from "../telemetry/client/telemetry-reporter.ts";
import { KeyCache } from "../tenants/client/key-cache.ts";
import { LedgerClient } from "../tenants/client/ledger-client.ts";
import type { Env } from "./env.ts";
import { Lifecycle } from "./lifecycle.ts";
import { MemoryPool } from "./memory/pool.ts";

export const isolate = {
  lifecycle: new Lifecycle(),
  memory: new MemoryPool(),
  snapshot: new StaleWhileRevalidateCache<Env, Snapshot>(
    async (env, previous) =>
      (await env.CONTROL.getByName(SINGLETON_NAME).snapshot(previous?.revision)) ?? (previous as Snapshot),
  ),
  keys: new KeyCache(),
  ledgers: new LedgerClient(),
  clusters: new ClusterRegistry(),
  outlierDetector: new OutlierDetector(),
  quarantine: new Quarantine(),
  activeTenants: new ActiveTenants(),
  samples: new SampleReporter(),
  telemetry: new TelemetryReporter(),
} as const;

/** Makes this isolate see a stored change at once. Other isolates see it at their next refresh. */
export function invalidateCaches(): void {
  isolate.snapshot.invalidate();
  isolate.keys.invalidate();
}

/** Sends all queued usage, samples, metrics and log lines. Returns false if some remain. */
export async function flushQueues(env: Env): Promise<boolean> {
  const { ledgers, samples, telemetry } = isolate;
  const queues = [ledgers.usageQueue, samples.queue, telemetry.metricsQueue, telemetry.logQueue];
  await Promise.all(queues.map((queue) => queue.flushAll(env)));
  return queues.every((queue) => queue.isEmpty);
}
