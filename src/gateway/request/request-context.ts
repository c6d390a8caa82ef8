import type { Conversation } from "../../core/conversation.ts";
import type { Location } from "../../routing/regions.ts";
import type { RequestAccounting } from "../../tenants/client/request-accounting.ts";
import type { Tenant } from "../../tenants/keys.ts";
import type { ActiveConfig } from "../active-config.ts";
import { isolate } from "../isolate.ts";
import type { Memory } from "../memory/memory.ts";
import type { AuthContext } from "./auth.ts";
import { type RequestMetadata, type ResolvedModel, resolveModelVersion } from "./resolve-model.ts";

/** What every attempt of a request needs. It holds none of the conversation. */
export interface RequestContext extends ResolvedModel {
  tenant: Tenant;
  config: ActiveConfig;
  memory: Memory;
  /** Omitted if no tenant pays for the generation. */
  accounting?: RequestAccounting;
}

export function createRequestContext(
  request: Request,
  { key: { tenant }, config }: AuthContext,
  conversation: Conversation,
  resources: Pick<RequestContext, "memory" | "accounting">,
): RequestContext {
  const metadata: RequestMetadata = {
    getHeader: (name) => request.headers.get(name) ?? undefined,
    getLocation: () => getClientLocation(request),
  };
  const resolved = resolveModelVersion(config.snapshot, tenant, metadata, conversation);
  isolate.activeTenants.recordRequest(resolved.modelId, tenant);
  return { ...resolved, ...resources, tenant, config };
}

/** Cloudflare's geolocation of the client. Undefined when self-hosted. */
export function getClientLocation({ cf }: Request): Location | undefined {
  return cf?.latitude && cf.longitude ? { latitude: Number(cf.latitude), longitude: Number(cf.longitude) } : undefined;
}
