import * as z from "zod";
import { createBadRequestError, GatewayError } from "../core/errors.ts";
import { createKey, getKeyId } from "../tenants/keys.ts";
import { writeAuditEntry } from "./audit.ts";
import { buildPage, type Page, type PageQuery } from "./contract/pages.ts";
import type { KeyView, MintedKey, Source } from "./contract/responses.ts";
import type { Database, Transaction } from "./database.ts";
import { queueKey } from "./key-outbox.ts";
import { getTenant } from "./tenants.ts";

const timestampSchema = z.iso.datetime({ offset: true }).transform((text) => new Date(text).toISOString());

export const newKeySchema = z.strictObject({
  name: z.string().min(1).max(200).optional(),
  expiresAt: timestampSchema.optional(),
});
export const expirySchema = z.strictObject({ expiresAt: timestampSchema.nullable().describe("Null for never") });

type KeyRow = Omit<KeyView, "id"> & { hash: string; unlisted: number };
type KeyReference = { tenant: string; key: string };

function toKeyView({ hash, unlisted: _, ...rest }: KeyRow): KeyView {
  return { id: getKeyId(hash), ...rest };
}

/** Returns the prefix of the key's hash that `id` contains. */
function getHashPrefix(id: string): string {
  return id.slice(getKeyId("").length);
}

function requireKey(db: Database, { tenant, key }: KeyReference): KeyRow {
  getTenant(db, tenant);
  const [row] = db.sql.exec<KeyRow>(
    "SELECT * FROM keys WHERE tenant = ? AND hash >= ? LIMIT 1",
    tenant,
    getHashPrefix(key),
  );
  if (row && getKeyId(row.hash) === key) return row;
  // The message omits `key`, which may be the secret itself, passed by mistake instead of its id.
  throw new GatewayError("not-found", `The tenant ${JSON.stringify(tenant)} has no key with that id.`);
}

export function listKeys(db: Database, { tenant, cursor, limit }: PageQuery & { tenant: string }): Page<KeyView> {
  getTenant(db, tenant);
  const rows = db.sql.exec<KeyRow>(
    "SELECT * FROM keys WHERE tenant = ? AND hash > ? AND NOT unlisted ORDER BY hash LIMIT ?",
    tenant,
    cursor ? `${getHashPrefix(cursor)}g` : "",
    limit + 1,
  );
  return buildPage(rows.toArray().map(toKeyView), limit, ({ id }) => id);
}

export function mintKey(
  tx: Transaction,
  { tenant, name, expiresAt }: z.output<typeof newKeySchema> & { tenant: string },
): MintedKey {
  getTenant(tx, tenant);
  if (expiresAt && Date.parse(expiresAt) <= Date.parse(tx.now))
    throw createBadRequestError("expiresAt", `body.expiresAt: is in the past (${expiresAt})`);
  const { key, hash } = createKey();
  const row = tx.sql
    .exec<KeyRow>(
      "INSERT INTO keys (hash, tenant, source, name, createdAt, expiresAt) VALUES (?, ?, 'api', ?, ?, ?) RETURNING *",
      hash,
      tenant,
      name ?? null,
      tx.now,
      expiresAt ?? null,
    )
    .one();
  queueKey(tx, hash);
  writeAuditEntry(tx, "key.mint", getKeyId(hash), { tenant, name, expiresAt });
  return { ...toKeyView(row), key };
}

export function expireKey(
  tx: Transaction,
  { expiresAt, ...name }: KeyReference & z.output<typeof expirySchema>,
): KeyView {
  const row = requireKey(tx, name);
  if (row.revokedAt) throw new GatewayError("conflict", "The key is revoked, which cannot be undone.");
  if (row.expiresAt === expiresAt) return toKeyView(row);
  tx.sql.exec("UPDATE keys SET expiresAt = ? WHERE hash = ?", expiresAt, row.hash);
  queueKey(tx, row.hash);
  writeAuditEntry(tx, "key.expire", name.key, { tenant: name.tenant, expiresAt });
  return toKeyView({ ...row, expiresAt });
}

export function revokeKey(tx: Transaction, name: KeyReference): KeyView {
  const row = requireKey(tx, name);
  if (row.revokedAt) return toKeyView(row);
  tx.sql.exec("UPDATE keys SET revokedAt = ? WHERE hash = ?", tx.now, row.hash);
  queueKey(tx, row.hash);
  writeAuditEntry(tx, "key.revoke", name.key, { tenant: name.tenant });
  return toKeyView({ ...row, revokedAt: tx.now });
}

/** Returns the key's tenant, or undefined if the admin API did not mint the key. */
export function findMintedKeyOwner({ sql }: Database, hash: string): string | undefined {
  const [row] = sql.exec<{ tenant: string; source: Source }>("SELECT tenant, source FROM keys WHERE hash = ?", hash);
  return row?.source === "api" ? row.tenant : undefined;
}

/** Includes expired keys, because `expiresAt` can be extended. */
export function hasMintedKeys({ sql }: Database, tenant: string): boolean {
  const rows = sql.exec("SELECT 1 FROM keys WHERE tenant = ? AND source = 'api' AND revokedAt IS NULL LIMIT 1", tenant);
  return rows.toArray().length > 0;
}

export function markFileKeysUnlisted({ sql }: Transaction, tenant: string): void {
  sql.exec("UPDATE keys SET unlisted = 1 WHERE tenant = ? AND source = 'file'", tenant);
}

export function upsertFileKey({ sql, now }: Transaction, tenant: string, hash: string): void {
  sql.exec(
    `INSERT INTO keys (hash, tenant, source, createdAt) VALUES (?, ?, 'file', ?)
     ON CONFLICT DO UPDATE SET tenant = excluded.tenant, unlisted = 0`,
    hash,
    tenant,
    now,
  );
}
