import type * as z from "zod";
import { type ConfigInput, configSchema, tenantPolicySchema, type VersionConfig } from "../../../src/config/schema.ts";
import { Hash } from "../../../src/routing/hash.ts";
import { planRoute, type RoutingHints } from "../../../src/routing/route-plan.ts";

export type Clusters = Record<string, Partial<ConfigInput["clusters"][string]>>;

interface PlannerOptions extends Partial<RoutingHints>, Pick<ConfigInput, "regions"> {
  tenant?: z.input<typeof tenantPolicySchema>;
  drained?: string[];
}

/** Returns a function that plans routes for one version on all the clusters. The default region is `eu`. */
export function createPlanner(
  clusterOverrides: Clusters,
  { tenant = {}, drained = [], regions, getLocation }: PlannerOptions = {},
) {
  const clusters = Object.fromEntries(
    Object.entries(clusterOverrides).map(([id, cluster]) => [
      id,
      { url: `https://${id}.example`, region: "eu", ...cluster },
    ]),
  );
  const models = {
    m: { stable: "a", versions: { a: { family: "deepseek-v4", clusters: Object.keys(clusterOverrides) } } },
  };
  const snapshot = { ...configSchema.parse({ clusters, models, regions }), revision: 1, drained };
  const version = snapshot.models.m?.versions.a as VersionConfig;
  const policy = tenantPolicySchema.parse(tenant);
  return (affinityKey = 0) => planRoute(snapshot, policy, version, { affinityKey, getLocation });
}

export const generateAffinityKeys = (count: number) =>
  Array.from({ length: count }, (_, index) => new Hash().add(`c${index}`).value);
