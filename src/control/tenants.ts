import * as z from "zod";
import { type ConfigIssue, createTenantValidator, parseWithSchema, throwIfIssues } from "../config/check.ts";
import { type TenantPolicy, tenantPolicySchema } from "../config/schema.ts";
import { GatewayError } from "../core/errors.ts";
import { writeAuditEntry } from "./audit.ts";
import { getCatalog } from "./catalog.ts";
import { buildPage, type Page, type PageQuery } from "./contract/pages.ts";
import type { Source, TenantView } from "./contract/responses.ts";
import type { Database, Transaction } from "./database.ts";
import { queueTenantKeys } from "./key-outbox.ts";
import { mergePatch } from "./merge-patch.ts";
import { limitsPatchSchema, patchLimits } from "./tenant-limits.ts";

/** Each of a tenant's keys holds a copy of its policy. */
const MAX_POLICY_CHARACTERS = 16_000;

export const newTenantSchema = z.strictObject({
  id: z
    .string()
    .min(1)
    .max(200)
    .refine((id) => !/^\.\.?$/.test(id), "cannot be part of a URL"),
  policy: tenantPolicySchema.extend({ limits: limitsPatchSchema.optional() }).prefault({}),
});

type PolicyPatch = Record<string, unknown>;

type TenantRow = { id: string; source: Source; policy: string; createdAt: string; suspended: number; removed: number };

function toTenantView({ id, source, suspended, createdAt, policy }: TenantRow): TenantView {
  return { id, source, suspended: Boolean(suspended), createdAt, policy: JSON.parse(policy) };
}

/** Also finds removed tenants. */
export function findTenant({ sql }: Database, id: string): TenantRow | undefined {
  return sql.exec<TenantRow>("SELECT * FROM tenants WHERE id = ?", id).toArray()[0];
}

function createTenantNotFoundError(id: string): GatewayError {
  return new GatewayError("not-found", `There is no tenant ${JSON.stringify(id)}.`);
}

export function getTenant(db: Database, id: string): TenantView {
  const row = findTenant(db, id);
  if (!row || row.removed) throw createTenantNotFoundError(id);
  return toTenantView(row);
}

export function listTenants({ sql }: Database, { cursor = "", limit }: PageQuery): Page<TenantView> {
  const rows = sql.exec<TenantRow>(
    "SELECT * FROM tenants WHERE id > ? AND NOT removed ORDER BY id LIMIT ?",
    cursor,
    limit + 1,
  );
  return buildPage(rows.toArray().map(toTenantView), limit, ({ id }) => id);
}

/** Lists `tenant`, or else a page of all tenants. Includes removed tenants, because their usage is retained. */
export function listAllTenantIds(
  db: Database,
  { tenant, cursor = "", limit }: PageQuery & { tenant?: string },
): Page<string> {
  if (tenant !== undefined) {
    if (!findTenant(db, tenant)) throw createTenantNotFoundError(tenant);
    return { items: [tenant], nextCursor: null };
  }
  const rows = db.sql.exec<{ id: string }>(
    "SELECT id FROM tenants WHERE id > ? ORDER BY id LIMIT ?",
    cursor,
    limit + 1,
  );
  return buildPage(
    rows.toArray().map(({ id }) => id),
    limit,
    (id) => id,
  );
}

export function findPolicySizeIssues(id: string, policy: TenantPolicy): ConfigIssue[] {
  if (JSON.stringify(policy).length <= MAX_POLICY_CHARACTERS) return [];
  return [{ path: ["tenants", id], message: `its policy is over ${MAX_POLICY_CHARACTERS} characters of JSON` }];
}

export function putTenant(tx: Transaction, id: string, source: Source, policy: TenantPolicy): void {
  tx.sql.exec(
    `INSERT INTO tenants (id, source, policy, createdAt) VALUES (?, ?, ?, ?)
     ON CONFLICT DO UPDATE SET source = excluded.source, policy = excluded.policy, removed = 0`,
    id,
    source,
    JSON.stringify(policy),
    tx.now,
  );
  queueTenantKeys(tx, id);
}

/** Keeps the tenant's minted keys and suspension, because a revert can restore the tenant. */
export function removeTenant(tx: Transaction, id: string): void {
  tx.sql.exec("UPDATE tenants SET removed = 1 WHERE id = ?", id);
  queueTenantKeys(tx, id);
}

/** Revokes the keys and clears the suspension of `id`, so that a later tenant with that id inherits neither. */
function resetTenantAccess({ sql, now }: Transaction, id: string): void {
  sql.exec("UPDATE keys SET revokedAt = ? WHERE tenant = ? AND revokedAt IS NULL AND NOT unlisted", now, id);
  sql.exec("UPDATE tenants SET suspended = 0 WHERE id = ?", id);
}

function patchPolicy(db: Database, id: string, current: Partial<TenantPolicy>, patch: PolicyPatch): TenantPolicy {
  const path = ["tenants", id];
  const limitsPatch = parseWithSchema(limitsPatchSchema.nullish(), patch.limits, [...path, "limits"]);
  const limits = patchLimits(current.limits, limitsPatch, getCatalog(db).defaults.limits);
  const merged = mergePatch(current, { ...patch, limits: null }) as object;
  return parseWithSchema(tenantPolicySchema, { ...merged, ...(limits && { limits }) }, path);
}

function validateAndPutTenant(tx: Transaction, id: string, policy: TenantPolicy): void {
  throwIfIssues([...findPolicySizeIssues(id, policy), ...createTenantValidator(getCatalog(tx))(id, policy)]);
  putTenant(tx, id, "api", policy);
}

/** Rejects a tenant that the config declares, because the next apply would silently undo a change to it. */
function getApiTenant(db: Database, id: string): TenantView {
  const tenant = getTenant(db, id);
  if (tenant.source === "api") return tenant;
  throw new GatewayError(
    "conflict",
    `The config declares the tenant ${JSON.stringify(id)}. Change it there, and apply that.`,
  );
}

export function createTenant(tx: Transaction, { id, policy: patch }: z.output<typeof newTenantSchema>): TenantView {
  if (findTenant(tx, id)?.removed === 0)
    throw new GatewayError("conflict", `The tenant ${JSON.stringify(id)} already exists.`);
  const policy = patchPolicy(tx, id, {}, patch);
  resetTenantAccess(tx, id);
  validateAndPutTenant(tx, id, policy);
  writeAuditEntry(tx, "tenant.create", id, { policy });
  return getTenant(tx, id);
}

export function changeTenant(tx: Transaction, { id, patch }: { id: string; patch: PolicyPatch }): TenantView {
  const tenant = getApiTenant(tx, id);
  const policy = patchPolicy(tx, id, tenant.policy, patch);
  if (JSON.stringify(policy) === JSON.stringify(tenant.policy)) return tenant;
  validateAndPutTenant(tx, id, policy);
  writeAuditEntry(tx, "tenant.change", id, { before: tenant.policy, after: policy });
  return { ...tenant, policy };
}

export function setSuspended(tx: Transaction, { id, suspended }: { id: string; suspended: boolean }): TenantView {
  const tenant = getTenant(tx, id);
  if (tenant.suspended === suspended) return tenant;
  tx.sql.exec("UPDATE tenants SET suspended = ? WHERE id = ?", Number(suspended), id);
  queueTenantKeys(tx, id);
  writeAuditEntry(tx, suspended ? "tenant.suspend" : "tenant.resume", id);
  return { ...tenant, suspended };
}

export function deleteTenant(tx: Transaction, id: string): TenantView {
  const tenant = getApiTenant(tx, id);
  removeTenant(tx, id);
  resetTenantAccess(tx, id);
  writeAuditEntry(tx, "tenant.delete", id, { policy: tenant.policy });
  return tenant;
}
