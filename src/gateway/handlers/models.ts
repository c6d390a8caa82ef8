// The model lists, as one tenant sees them.
import type { ListedModel } from "../../api/models.ts";
import type { OpenRouterModelInfo } from "../../api/models-openrouter.ts";
import type { ModelConfig, VersionConfig } from "../../config/schema.ts";
import type { Conversation } from "../../core/conversation.ts";
import { GatewayError } from "../../core/errors.ts";
import { FAMILIES } from "../../families/registry.ts";
import { findModel, listAccessibleModels } from "../../routing/model-access.ts";
import { listPermittedClusters } from "../../routing/route-plan.ts";
import { assignVersion } from "../../routing/version-assignment.ts";
import type { AuthContext } from "../request/auth.ts";

export function listModels({ key, config: { snapshot } }: AuthContext): ListedModel[] {
  return listAccessibleModels(snapshot, key.tenant).map((id) => ({ id, ...snapshot.models[id]?.listing }));
}

export function getModel({ key, config }: AuthContext, name: string): ListedModel {
  const { id, model } = findModel(config.snapshot, key.tenant, name);
  return { id, ...model.listing };
}

/** During a canary, only features that both versions support are listed. */
export function getOpenRouterModelInfo(
  { key: { tenant }, config: { snapshot } }: AuthContext,
  listed: ListedModel,
): OpenRouterModelInfo {
  const model = snapshot.models[listed.id] as ModelConfig;
  const { version, rollout } = assignVersion(snapshot, { id: listed.id, model }, { tenant, affinityKey: 0 });
  const names = rollout?.kind === "canary" ? [model.stable, rollout.version] : [version];
  const versions = names.map((name) => model.versions[name] as VersionConfig);
  const supportsImages = (version: VersionConfig): boolean =>
    FAMILIES.get(version.family)?.supportsImages === true &&
    listPermittedClusters(snapshot, tenant, version).some((cluster) => cluster.config.transport !== "completions");
  return {
    ...listed,
    price: model.price,
    limits: tenant.limits ?? snapshot.defaults.limits,
    isServed: versions.every((version) => listPermittedClusters(snapshot, tenant, version).length > 0),
    supportsImages: versions.every(supportsImages),
    acceptsRequest: (conversation) =>
      versions.every((version) => !version.strict || hasValidVendorParams(version, conversation)),
  };
}

function hasValidVendorParams({ family }: VersionConfig, conversation: Conversation): boolean {
  try {
    FAMILIES.get(family)?.validateVendorParams?.(conversation, false);
    return true;
  } catch (error) {
    if (error instanceof GatewayError) return false;
    throw error;
  }
}
