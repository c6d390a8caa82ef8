import pMap from "p-map";
import type { Health } from "../../control/contract/responses.ts";
import { ActiveConfig } from "../../gateway/active-config.ts";
import type { GatewayContext } from "../../gateway/env.ts";
import { isolate } from "../../gateway/isolate.ts";
import { describeSetupError } from "../../sglang/cluster.ts";
import { probeCluster } from "../../sglang/probe.ts";
import type { ClusterTraffic } from "../../telemetry/recent-traffic.ts";

/** A Worker has at most six concurrent connections, and a probe that queued for one would time out. */
const PROBE_CONCURRENCY = 6;

/** Adds `health` to each cluster: from a probe if `shouldProbe`, otherwise from recent traffic. */
export async function addHealth<Item extends { id: string }>(
  context: GatewayContext,
  clusters: Item[],
  shouldProbe: boolean,
): Promise<(Item & { health: Health })[]> {
  if (shouldProbe) {
    const config = await ActiveConfig.load(context);
    const addProbedHealth = async (item: Item): Promise<Item & { health: Health }> => ({
      ...item,
      health: await probeHealth(config, item.id),
    });
    return pMap(clusters, addProbedHealth, { concurrency: PROBE_CONCURRENCY });
  }
  const traffic = await isolate.telemetry.getRecentTraffic(context.env);
  const unknownHealth: Health = { state: "unknown", detail: "the metrics are temporarily unavailable" };
  return clusters.map((item) => ({
    ...item,
    health: traffic ? getTrafficHealth(traffic.get(item.id)) : unknownHealth,
  }));
}

async function probeHealth(config: ActiveConfig, id: string): Promise<Health> {
  if (!Object.hasOwn(config.snapshot.clusters, id))
    return { state: "unknown", detail: "the cluster is not yet in this isolate's config" };
  const startedAt = Date.now();
  try {
    const detail = await probeCluster(config.getCluster(id));
    return detail ? { state: "failing", detail } : { state: "healthy", latencyMs: Date.now() - startedAt };
  } catch (error) {
    return { state: "failing", detail: describeSetupError(error) };
  }
}

function getTrafficHealth({ answered = 0, failed = 0, firstTokenMs = 0 }: Partial<ClusterTraffic> = {}): Health {
  if (answered + failed === 0) return { state: "unknown", detail: "no recent traffic" };
  return {
    state: 2 * failed >= answered ? "failing" : "healthy",
    detail: `${answered} answered and ${failed} failed lately`,
    latencyMs: answered > 0 ? Math.round(firstTokenMs / answered) : undefined,
  };
}
