import type { Catalog } from "./schema.ts";

/** The control plane's state that every isolate caches. */
export interface Snapshot extends Catalog {
  revision: number;
  /** The ids of the clusters that receive no new requests. */
  drained: string[];
  /** The key that encrypts reasoning for clients. The control plane generates it once. */
  sealKey: string;
  /** By model id. A rollout that was rolled back is omitted. */
  rollouts: Record<string, LiveRollout>;
}

/** The fields of a rollout that request routing needs. */
export interface LiveRollout {
  /** Never reused, so that late samples cannot count against a later rollout. */
  id: string;
  kind: "canary" | "shadow";
  version: string;
  percent: number;
  isPromoted: boolean;
  /** These tenants stay on the stable version, also after a promotion. */
  excludedTenantIds?: string[];
}
