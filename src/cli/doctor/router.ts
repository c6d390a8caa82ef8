import { FEATURE_DESCRIPTIONS, getUnsupportedFeatures } from "../../sglang/routers.ts";
import type { CheckTarget } from "./probe-client.ts";
import { type CheckResult, createWarningResult } from "./report.ts";

export const UPGRADE_SMG_FIX = "Upgrade SMG to 1.13 or later.";

/** Returns the fix to suggest when even an unconstrained request fails. */
export function getTransportFix({ cluster, capabilities }: CheckTarget): string {
  const { transport } = cluster;
  if (transport !== "chat" && (capabilities.router === "dynamo" || capabilities.grpcWorkers))
    return "Set `transport: chat`.";
  if (capabilities.router === "older smg" && transport === "chat") return UPGRADE_SMG_FIX;
  if (getUnsupportedFeatures(transport, capabilities).includes("cacheNamespace") && !cluster.sharedCache) {
    const sharedCacheOption = "`sharedCache: true` if its tenants may share a prefix cache.";
    return capabilities.grpcWorkers
      ? `Set ${sharedCacheOption}`
      : `Set \`transport: generate\`, or ${sharedCacheOption}`;
  }
  return "Check that `url`, `transport` and `model` are correct for this upstream, and read its log.";
}

/**
 * The raw transports fall back to each other. `chat` has no fallback, so requests that need a feature it lacks are
 * rejected.
 */
export function checkRouter({ cluster, capabilities }: CheckTarget): CheckResult | undefined {
  if (cluster.transport !== "chat") return undefined;
  const unsupported = getUnsupportedFeatures("chat", capabilities).filter((feature) => feature !== "cacheNamespace");
  if (unsupported.length === 0) return undefined;
  return createWarningResult(
    `The router does not support ${unsupported.map((feature) => FEATURE_DESCRIPTIONS[feature]).join(", or ")}, so Sluice sends it no such request.`,
    "If clients need that, add a cluster that supports it to the version.",
  );
}
