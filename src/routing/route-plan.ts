// Orders a version's clusters for one request: dedicated first, then by region, then by affinity.
import type { ClusterConfig, TenantPolicy, VersionConfig } from "../config/schema.ts";
import type { Snapshot } from "../config/snapshot.ts";
import { getOwnProperty } from "../core/json/own-property.ts";
import { Hash } from "./hash.ts";
import { canAccessCluster } from "./model-access.ts";
import { type Location, sortRegionsByDistance } from "./regions.ts";

export interface Candidate {
  id: string;
  config: ClusterConfig;
}

export interface RoutePlan {
  version: VersionConfig;
  /**
   * Each group shares load: one region's dedicated clusters, or its shared ones. Both levels are in order of
   * preference.
   */
  priorityGroups: Candidate[][];
  /** The ids of all clusters in `priorityGroups`, in order. It may be empty. */
  clusterIds: string[];
}

export interface RoutingHints {
  affinityKey: number;
  /** Returns the client's location. Called only if there are several regions to order. */
  getLocation?: () => Location | undefined;
}

/** The undrained clusters of `version` that the tenant's policy allows. */
export function listPermittedClusters(snapshot: Snapshot, tenant: TenantPolicy, version: VersionConfig): Candidate[] {
  const permitted: Candidate[] = [];
  for (const id of new Set(version.clusters)) {
    const config = getOwnProperty(snapshot.clusters, id);
    if (config && canAccessCluster(tenant, id, config) && !snapshot.drained.includes(id))
      permitted.push({ id, config });
  }
  return permitted;
}

export function planRoute(
  snapshot: Snapshot,
  tenant: TenantPolicy,
  version: VersionConfig,
  hints: RoutingHints,
): RoutePlan {
  const permitted = listPermittedClusters(snapshot, tenant, version);
  if (permitted.length === 1)
    return { version, priorityGroups: [permitted], clusterIds: permitted.map(getCandidateId) };

  const regions = tenant.regions ? [...new Set(tenant.regions)] : getRegionsByDistance(permitted, snapshot, hints);
  const ranked = sortByAffinity(permitted, hints.affinityKey);
  const priorityGroups: Candidate[][] = [];
  const clusterIds: string[] = [];
  for (const isDedicated of [true, false]) {
    for (const region of regions) {
      const group = ranked.filter(
        ({ id, config }) => config.region === region && tenant.dedicatedClusters.includes(id) === isDedicated,
      );
      if (group.length > 0) priorityGroups.push(group);
      clusterIds.push(...group.map(getCandidateId));
    }
  }
  return { version, priorityGroups, clusterIds };
}

function getCandidateId({ id }: Candidate): string {
  return id;
}

function getRegionsByDistance(candidates: Candidate[], snapshot: Snapshot, hints: RoutingHints): string[] {
  const regions = [...new Set(candidates.map(({ config }) => config.region))];
  const location = regions.length > 1 ? hints.getLocation?.() : undefined;
  return location ? sortRegionsByDistance(regions, location, snapshot.regions) : regions;
}

/** Weighted rendezvous hashing: adding or removing a cluster moves only that cluster's conversations. */
function sortByAffinity(candidates: Candidate[], affinityKey: number): Candidate[] {
  return candidates
    .map((candidate) => {
      const uniform = new Hash(affinityKey).add(candidate.id).fraction;
      return { candidate, score: candidate.config.weight / -Math.log(uniform) };
    })
    .sort((a, b) => b.score - a.score)
    .map(({ candidate }) => candidate);
}
