import type { ModelConfig, TenantPolicy, VersionConfig } from "../config/schema.ts";
import type { LiveRollout, Snapshot } from "../config/snapshot.ts";
import { createBadRequestError, GatewayError } from "../core/errors.ts";
import { getOwnProperty } from "../core/json/own-property.ts";
import { Hash } from "./hash.ts";
import { listPermittedClusters } from "./route-plan.ts";

type Tenant = TenantPolicy & { id: string };

export interface Assignment {
  /** The version whose response the client receives. */
  version: string;
  /** Set if the conversation yields samples for a rollout: it is in either arm of a canary, or mirrored to a shadow. */
  rollout?: LiveRollout;
}

export interface VersionRequest {
  tenant: Tenant;
  affinityKey: number;
  /** The `x-sluice-version` header, if the tenant has `choosesVersion`. */
  requestedVersion?: string | null;
  /** A raw prompt targets one checkpoint, and its output is not parsed or validated, so it is never sampled. */
  isRaw?: boolean;
}

/**
 * The arm is derived from a hash, so it needs no storage, and a conversation stays in the canary as `percent` grows.
 */
export function assignVersion(
  snapshot: Snapshot,
  { id, model }: { id: string; model: ModelConfig },
  { tenant, affinityKey, requestedVersion, isRaw }: VersionRequest,
): Assignment {
  if (requestedVersion) {
    if (getOwnProperty(model.versions, requestedVersion)) return { version: requestedVersion };
    throw createBadRequestError(
      undefined,
      `x-sluice-version must be one of: ${Object.keys(model.versions).join(", ")}.`,
    );
  }
  const pin = getOwnProperty(tenant.pin, id);
  if (pin !== undefined) {
    if (getOwnProperty(model.versions, pin)) return { version: pin };
    const message = `This API key is pinned to version ${JSON.stringify(pin)} of the model, which is not served.`;
    throw new GatewayError("unavailable", message, { retryAfterSeconds: 10 });
  }

  const stable = { version: model.stable };
  const rollout = getOwnProperty(snapshot.rollouts, id);
  if (!rollout || rollout.excludedTenantIds?.includes(tenant.id)) return stable;
  const [stableAccess, rolloutAccess] = [model.stable, rollout.version].map((name) =>
    getClusterAccess(snapshot, tenant, model.versions[name]),
  );
  if (rolloutAccess === "none" || (stableAccess === "dedicated" && rolloutAccess !== "dedicated")) return stable;
  if (rollout.isPromoted) return { version: rollout.version };
  if (stableAccess === "none" || isRaw) return stable;

  const isSelected = 100 * new Hash(affinityKey).add("arm").add(id).fraction < rollout.percent;
  if (rollout.kind === "shadow") return isSelected ? { ...stable, rollout } : stable;
  return { version: isSelected ? rollout.version : model.stable, rollout };
}

/** Whether the model's rollout can get samples from `tenant`. */
export function isInRollout(
  snapshot: Snapshot,
  resolvedModel: { id: string; model: ModelConfig },
  tenant: Tenant,
): boolean {
  const rollout = getOwnProperty(snapshot.rollouts, resolvedModel.id);
  if (!rollout || getOwnProperty(tenant.pin, resolvedModel.id) !== undefined) return false;
  // At 100 percent, every conversation of an eligible tenant is assigned to the rollout.
  const rollouts = { [resolvedModel.id]: { ...rollout, percent: 100 } };
  return assignVersion({ ...snapshot, rollouts }, resolvedModel, { tenant, affinityKey: 0 }).rollout !== undefined;
}

/** The kind of clusters on which `tenant` can use `version`. A rollout never moves a tenant off dedicated clusters. */
function getClusterAccess(
  snapshot: Snapshot,
  tenant: TenantPolicy,
  version: VersionConfig | undefined,
): "none" | "shared" | "dedicated" {
  const clusters = version ? listPermittedClusters(snapshot, tenant, version) : [];
  if (clusters.length === 0) return "none";
  return clusters.some(({ id }) => tenant.dedicatedClusters.includes(id)) ? "dedicated" : "shared";
}
