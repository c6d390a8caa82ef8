import QuickLRU from "quick-lru";
import type { ModelConfig } from "../config/schema.ts";
import type { Snapshot } from "../config/snapshot.ts";
import { isInRollout, type VersionRequest } from "./version-assignment.ts";

type Tenant = VersionRequest["tenant"];

const MAX_TENANTS_PER_MODEL = 16;
const ACTIVITY_TTL_MS = 600_000;

/**
 * The tenants that recently used each model in this isolate. Samples arrive only when responses end, so without this
 * a tenant with short responses could appear to be a rollout's only tenant.
 */
export class ActiveTenants {
  readonly #tenantsByModel = new Map<string, QuickLRU<string, Tenant>>();

  /** Call when a request starts, with or without a rollout. */
  recordRequest(modelId: string, tenant: Tenant): void {
    const tenants =
      this.#tenantsByModel.get(modelId) ?? new QuickLRU({ maxSize: MAX_TENANTS_PER_MODEL, maxAge: ACTIVITY_TTL_MS });
    this.#tenantsByModel.set(modelId, tenants.set(tenant.id, tenant));
  }

  /** The ids of those that are eligible for the model's rollout. */
  listEligibleTenants(snapshot: Snapshot, modelId: string, model: ModelConfig): string[] {
    const isEligible = (tenant: Tenant): boolean => isInRollout(snapshot, { id: modelId, model }, tenant);
    return [...(this.#tenantsByModel.get(modelId)?.values() ?? [])].filter(isEligible).map(({ id }) => id);
  }
}
