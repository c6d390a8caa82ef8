import { Buffer } from "node:buffer";
import {
  type ConfigIssue,
  checkConfig,
  createTenantValidator,
  listSecretReferences,
  throwIfIssues,
} from "../config/check.ts";
import type { Catalog, Config, TenantConfig } from "../config/schema.ts";
import { TEMPLATE_VALIDATORS } from "../families/template/validate.ts";
import { getCatalog } from "./catalog.ts";
import type { Diff } from "./contract/responses.ts";
import type { Database } from "./database.ts";
import { type Changes, computeChanges, computeDiff } from "./diff.ts";
import { findMintedKeyOwner, hasMintedKeys } from "./keys.ts";
import { findPromotionIssues } from "./rollouts.ts";
import { findPolicySizeIssues, findTenant } from "./tenants.ts";
import { findWebhookIssues } from "./webhook.ts";

/** A Durable Object's row is limited to 2 MB. These limits leave space for the other columns. */
const MAX_CATALOG_BYTES = 1_000_000;
const MAX_KEY_HASHES = 10_000;
const INHERITED_KEYS_MESSAGE =
  "the minted keys of a removed tenant with this id would work again. Give a new customer a new id, or restore the previous declaration exactly and change it afterwards";

/** The changes that applying a config would make. */
export interface Plan {
  catalog: Catalog;
  tenants: Config["tenants"];
  tenantChanges: Changes;
  changesCatalog: boolean;
  changesAnything: boolean;
  diff: Diff;
}

/** Validates the config `value`, alone and against the stored state. Writes nothing. */
export function planConfig(db: Database, value: unknown): Plan {
  const { tenants, ...catalog } = checkConfig(value, TEMPLATE_VALIDATORS);
  const current = getCatalog(db);
  const changesCatalog = JSON.stringify(catalog) !== JSON.stringify(current);
  const declared = db.sql.exec("SELECT tenant, body FROM declarations WHERE until IS NULL").raw<[string, string]>();
  const tenantChanges = computeChanges(declared, tenants);
  const { added, changed, removed } = tenantChanges;
  throwIfIssues([
    ...findCatalogIssues(db, catalog),
    ...findWebhookIssues(db, catalog),
    ...findPromotionIssues(db, current, catalog),
    ...[...added, ...changed].flatMap((id) => [...findDeclarationIssues(db, id, tenants[id] as TenantConfig)]),
    ...(changesCatalog ? findApiTenantIssues(db, catalog) : []),
  ]);
  const changesAnything = changesCatalog || added.length + changed.length + removed.length > 0;
  return {
    catalog,
    tenants,
    tenantChanges,
    changesCatalog,
    changesAnything,
    diff: computeDiff(current, catalog, tenantChanges),
  };
}

function* findCatalogIssues({ env }: Database, catalog: Catalog): Iterable<ConfigIssue> {
  if (Buffer.byteLength(JSON.stringify(catalog)) > MAX_CATALOG_BYTES) {
    yield { path: [], message: `is over ${MAX_CATALOG_BYTES} bytes of JSON without its tenants` };
  }
  for (const { path, name } of listSecretReferences(catalog)) {
    if (typeof env[name] !== "string" || env[name] === "") yield { path, message: `the gateway has no secret ${name}` };
  }
}

function* findDeclarationIssues(db: Database, id: string, tenant: TenantConfig): Iterable<ConfigIssue> {
  const { keyHashes, ...policy } = tenant;
  const path = ["tenants", id];
  yield* findPolicySizeIssues(id, policy);
  const stored = findTenant(db, id);
  if (stored?.source === "api" && !stored.removed)
    yield { path, message: "the admin API has made a tenant with this id" };
  if (stored?.removed && hasMintedKeys(db, id) && !hasIdenticalDeclaration(db, id, tenant))
    yield { path, message: INHERITED_KEYS_MESSAGE };
  if (keyHashes.length > MAX_KEY_HASHES)
    yield { path: [...path, "keyHashes"], message: `has ${keyHashes.length} keys; the maximum is ${MAX_KEY_HASHES}` };
  for (const [index, hash] of keyHashes.entries()) {
    const owner = findMintedKeyOwner(db, hash) ?? id;
    if (owner !== id) yield { path: [...path, "keyHashes", index], message: `this key was minted for "${owner}"` };
  }
}

/** Whether an earlier version declared exactly `tenant`. An equal `id` does not prove that it is the same customer. */
function hasIdenticalDeclaration({ sql }: Database, id: string, tenant: TenantConfig): boolean {
  const rows = sql.exec("SELECT 1 FROM declarations WHERE tenant = ? AND body = ? LIMIT 1", id, JSON.stringify(tenant));
  return rows.toArray().length > 0;
}

function* findApiTenantIssues({ sql }: Database, catalog: Catalog): Iterable<ConfigIssue> {
  const findTenantIssues = createTenantValidator(catalog);
  const rows = sql.exec<{ id: string; policy: string }>(
    "SELECT id, policy FROM tenants WHERE source = 'api' AND NOT removed",
  );
  for (const { id, policy } of rows) {
    for (const { path, message } of findTenantIssues(id, JSON.parse(policy))) {
      yield { path, message: `${message} (this tenant was created through the admin API: update it there first)` };
    }
  }
}
