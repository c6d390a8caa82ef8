// Which models, versions and clusters a tenant's policy allows.
import type { ClusterConfig, ModelConfig, TenantPolicy, VersionConfig } from "../config/schema.ts";
import type { Snapshot } from "../config/snapshot.ts";
import { GatewayError } from "../core/errors.ts";
import { getOwnProperty } from "../core/json/own-property.ts";

/** The ids of the models that a tenant may use. */
export function listAccessibleModels(snapshot: Snapshot, tenant: TenantPolicy): string[] {
  return (tenant.models ?? Object.keys(snapshot.models)).filter((id) => canAccessModel(snapshot, tenant, id));
}

/** Resolves `name` as a tenant's alias first, then as a model id, then as a model's alias. */
export function findModel(snapshot: Snapshot, tenant: TenantPolicy, name: string): { id: string; model: ModelConfig } {
  const { models } = snapshot;
  const resolvedName = getOwnProperty(tenant.aliases, name) ?? name;
  const id = getOwnProperty(models, resolvedName)
    ? resolvedName
    : Object.keys(models).find((id) => models[id]?.aliases.includes(resolvedName));
  if (id === undefined || !canAccessModel(snapshot, tenant, id)) throw createModelNotFoundError(name);
  return { id, model: models[id] as ModelConfig };
}

export function createModelNotFoundError(name: string): GatewayError {
  const message = `The model ${JSON.stringify(name.slice(0, 200))} does not exist, or this API key may not use it.`;
  return new GatewayError("model-not-found", message, { param: "model" });
}

/** Whether the tenant's policy allows the model, and a cluster of a version that the tenant can be assigned. */
function canAccessModel(snapshot: Snapshot, tenant: TenantPolicy, id: string): boolean {
  const model = getOwnProperty(snapshot.models, id);
  if (!model || tenant.models?.includes(id) === false) return false;
  const canAccess = (name: string): boolean => {
    const version = getOwnProperty(model.versions, name);
    // `assignVersion` reports a pin to a removed version.
    return !version || canAccessVersion(snapshot, tenant, version);
  };
  if (tenant.choosesVersion) return Object.keys(model.versions).some(canAccess);
  const pin = getOwnProperty(tenant.pin, id);
  if (pin !== undefined) return canAccess(pin);
  const rollout = getOwnProperty(snapshot.rollouts, id);
  return canAccess(model.stable) || (rollout?.isPromoted === true && canAccess(rollout.version));
}

/** Drained clusters count, because a drain is a temporary outage. */
export function canAccessVersion({ clusters }: Snapshot, tenant: TenantPolicy, version: VersionConfig): boolean {
  return version.clusters.some((id) => {
    const config = getOwnProperty(clusters, id);
    // An undefined cluster is a config error, not a restriction on this tenant.
    return !config || canAccessCluster(tenant, id, config);
  });
}

export function canAccessCluster(tenant: TenantPolicy, id: string, config: ClusterConfig): boolean {
  if (tenant.regions?.includes(config.region) === false) return false;
  return !config.dedicated || tenant.dedicatedClusters.includes(id);
}
