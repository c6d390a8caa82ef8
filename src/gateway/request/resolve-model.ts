// Resolves a request's model and version from the config alone. It has no I/O, so the CLI runs it too.
import type { ModelConfig, VersionConfig } from "../../config/schema.ts";
import type { Snapshot } from "../../config/snapshot.ts";
import type { Conversation } from "../../core/conversation.ts";
import type { Family } from "../../families/family.ts";
import { FAMILIES } from "../../families/registry.ts";
import type { PreprocessingOptions } from "../../preprocessing/preprocess.ts";
import { computeAffinityKey } from "../../routing/affinity-key.ts";
import { canAccessVersion, createModelNotFoundError, findModel } from "../../routing/model-access.ts";
import type { RoutingHints } from "../../routing/route-plan.ts";
import { type Assignment, assignVersion } from "../../routing/version-assignment.ts";
import type { Tenant } from "../../tenants/keys.ts";

export const VERSION_HEADER = "x-sluice-version";

/** What routing reads of a request, besides its body. */
export interface RequestMetadata extends Pick<RoutingHints, "getLocation"> {
  getHeader(name: string): string | undefined;
}

export interface ResolvedModel extends Assignment {
  modelId: string;
  model: ModelConfig;
  routingHints: RoutingHints;
  /** The versions to try in order: `[canary, stable]`, or just `[version]`. */
  versions: string[];
}

export function resolveModelVersion(
  snapshot: Snapshot,
  tenant: Tenant,
  { getHeader, getLocation }: RequestMetadata,
  conversation: Conversation,
): ResolvedModel {
  const found = findModel(snapshot, tenant, conversation.model);
  const affinityKey = computeAffinityKey(getHeader, conversation, tenant.id);
  const requestedVersion = tenant.choosesVersion ? getHeader(VERSION_HEADER) : undefined;
  const isRaw = conversation.rawPrompt !== undefined;
  const { version, rollout } = assignVersion(snapshot, found, {
    tenant,
    affinityKey,
    requestedVersion,
    isRaw,
  });
  // For this tenant, `findModel` has only established that some version is accessible.
  if (tenant.choosesVersion && !canAccessVersion(snapshot, tenant, found.model.versions[version] as VersionConfig)) {
    throw createModelNotFoundError(conversation.model);
  }
  const { id: modelId, model } = found;
  const versions = rollout && version !== model.stable ? [version, model.stable] : [version];
  return { modelId, model, routingHints: { affinityKey, getLocation }, version, versions, rollout };
}

export function getPreprocessingOptions(model: ModelConfig, versionId: string, tenant: Tenant): PreprocessingOptions {
  // Config validation has checked that the version and its family exist.
  const version = model.versions[versionId] as VersionConfig;
  return { family: FAMILIES.get(version.family) as Family, version, tenant };
}
