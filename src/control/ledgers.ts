// A Durable Object is located near its first caller. These queries keep the admin API from creating a tenant's ledger
// near the operator.
import type { TenantPolicy } from "../config/schema.ts";
import { getLocationHint, type LocationHint } from "../routing/location-hint.ts";
import { getCatalog } from "./catalog.ts";
import type { Page, PageQuery } from "./contract/pages.ts";
import type { Database } from "./database.ts";
import { findTenant, listAllTenantIds } from "./tenants.ts";

export function registerLedger({ sql }: Database, tenantId: string): void {
  sql.exec("INSERT OR IGNORE INTO ledgers VALUES (?)", tenantId);
}

/** A page of `listAllTenantIds` without the tenants that have no ledger. It can be empty although more pages follow. */
export function listLedgers(db: Database, query: PageQuery & { tenant?: string }): Page<string> {
  const { items, nextCursor } = listAllTenantIds(db, query);
  // A self-hosted ledger has no location, and can outlive its registration if the control database is replaced.
  if (db.env.SLUICE_LAUNCH_KEY) return { items, nextCursor };
  const hasLedger = (id: string): boolean =>
    db.sql.exec("SELECT 1 FROM ledgers WHERE tenant = ?", id).toArray().length > 0;
  return { items: items.filter(hasLedger), nextCursor };
}

/** The hint for each tenant's preferred region, by tenant id. */
export function getLocationHints(db: Database, tenantIds: string[]): Map<string, LocationHint | undefined> {
  const { regions } = getCatalog(db);
  return new Map(
    tenantIds.map((id) => {
      const policy: Partial<TenantPolicy> = JSON.parse(findTenant(db, id)?.policy ?? "{}");
      const region = policy.regions?.[0];
      return [id, region === undefined ? undefined : getLocationHint(region, regions)];
    }),
  );
}
