import type { TenantConfig } from "../config/schema.ts";
import { GatewayError } from "../core/errors.ts";
import { writeAuditEntry } from "./audit.ts";
import { getCatalog, getLatestVersion, incrementRevision } from "./catalog.ts";
import { buildPage, type LogQuery, type Page, type PageQuery } from "./contract/pages.ts";
import type { ApplyResult, ConfigPage, ConfigVersion } from "./contract/responses.ts";
import type { Database, Transaction } from "./database.ts";
import { decodeJson } from "./decode-json.ts";
import { queueTenantKeys } from "./key-outbox.ts";
import { markFileKeysUnlisted, upsertFileKey } from "./keys.ts";
import { type Plan, planConfig } from "./plan.ts";
import { reconcileRollouts } from "./rollouts.ts";
import { putTenant, removeTenant } from "./tenants.ts";

interface ConfigUpdate {
  json: Uint8Array;
  /** The update is rejected unless this is the active version. */
  expectedVersion?: number;
}

const NO_LIMIT = -1;

function listDeclarations({ sql }: Database, version: number, after: string, limit: number): [string, TenantConfig][] {
  const rows = sql.exec<{ tenant: string; body: string }>(
    "SELECT tenant, body FROM declarations WHERE tenant > ?2 AND since <= ?1 AND (until IS NULL OR until > ?1) ORDER BY tenant LIMIT ?3",
    version,
    after,
    limit,
  );
  return Array.from(rows, ({ tenant, body }) => [tenant, JSON.parse(body)]);
}

export function getConfig(
  db: Database,
  { version = getLatestVersion(db), cursor = "", limit }: PageQuery & { version?: number },
): ConfigPage {
  const catalog = getCatalog(db, version);
  const { items, nextCursor } = buildPage(listDeclarations(db, version, cursor, limit + 1), limit, ([id]) => id);
  return { version, catalog, tenants: Object.fromEntries(items), nextCursor };
}

export function listVersions(
  { sql }: Database,
  { cursor = Number.MAX_SAFE_INTEGER, limit }: LogQuery,
): Page<ConfigVersion> {
  const rows = sql.exec<Omit<ConfigVersion, "diff"> & { diff: string }>(
    "SELECT version, at, actor, diff FROM configs WHERE version < ? ORDER BY version DESC LIMIT ?",
    cursor,
    limit + 1,
  );
  return buildPage(
    rows.toArray().map((row) => ({ ...row, diff: JSON.parse(row.diff) })),
    limit,
    ({ version }) => version,
  );
}

function planUpdate(db: Database, { json, expectedVersion }: ConfigUpdate): Plan {
  const version = getLatestVersion(db);
  if (expectedVersion !== undefined && expectedVersion !== version)
    throw new GatewayError(
      "conflict",
      `Nothing was changed, because the active config is version ${version} and expectedVersion is ${expectedVersion}. Review the diff and apply again.`,
    );
  return planConfig(db, decodeJson(json));
}

export function dryRunConfig(db: Database, update: ConfigUpdate): ApplyResult {
  const { changesAnything, diff } = planUpdate(db, update);
  return { version: getLatestVersion(db), changed: changesAnything, diff };
}

export function putConfig(tx: Transaction, update: ConfigUpdate): ApplyResult {
  return applyPlan(tx, planUpdate(tx, update), "config.apply", {});
}

export function revertConfig(tx: Transaction, version: number): ApplyResult {
  const config = {
    ...getCatalog(tx, version),
    tenants: Object.fromEntries(listDeclarations(tx, version, "", NO_LIMIT)),
  };
  return applyPlan(tx, planConfig(tx, config), "config.revert", { to: version });
}

function applyPlan(tx: Transaction, plan: Plan, action: string, detail: object): ApplyResult {
  const {
    diff,
    tenantChanges: { added, changed, removed },
  } = plan;
  if (!plan.changesAnything) return { version: getLatestVersion(tx), changed: false, diff };
  const version = getLatestVersion(tx) + 1;
  tx.sql.exec(
    "INSERT INTO configs VALUES (?, ?, ?, ?, ?)",
    version,
    tx.now,
    tx.actor,
    JSON.stringify(diff),
    JSON.stringify(plan.catalog),
  );
  if (plan.changesCatalog) incrementRevision(tx);
  // Removals precede additions, because a key may move from one tenant to another.
  for (const id of [...removed, ...changed]) endDeclaration(tx, id, version);
  for (const id of removed) removeTenant(tx, id);
  for (const id of [...changed, ...added]) addDeclaration(tx, id, version, plan.tenants[id] as TenantConfig);
  writeAuditEntry(tx, action, String(version), { ...detail, diff });
  if (plan.changesCatalog) reconcileRollouts(tx, getCatalog(tx, version - 1), plan.catalog);
  return { version, changed: true, diff };
}

function endDeclaration(tx: Transaction, id: string, version: number): void {
  tx.sql.exec("UPDATE declarations SET until = ? WHERE tenant = ? AND until IS NULL", version, id);
  queueTenantKeys(tx, id);
  markFileKeysUnlisted(tx, id);
}

function addDeclaration(tx: Transaction, id: string, version: number, tenant: TenantConfig): void {
  const { keyHashes, ...policy } = tenant;
  tx.sql.exec("INSERT INTO declarations VALUES (?, ?, NULL, ?)", id, version, JSON.stringify(tenant));
  for (const hash of keyHashes) upsertFileKey(tx, id, hash);
  putTenant(tx, id, "file", policy);
}
