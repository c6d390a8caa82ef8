import pMap from "p-map";
import pTimeout from "p-timeout";
import { logStoreError } from "../runtime/rpc.ts";
import type { KeyChange } from "../tenants/key-shard.ts";
import { getKeyId, getShardName } from "../tenants/keys.ts";
import { getNextAuditId } from "./audit.ts";
import type { Database, Transaction } from "./database.ts";

const SHARD_CONCURRENCY = 8;
/** A batch fits in one RPC message even if every record has a policy of the maximum size. */
const MAX_BATCH_KEYS = 400;
const TIMEOUT_MS = 10_000;

/** Queues only `hash`. The key's record is read at delivery, so a shard never receives a stale one. */
export function queueKey({ sql, id }: Transaction, hash: string): void {
  sql.exec("INSERT OR REPLACE INTO outbox VALUES (?, ?)", hash, id);
}

export function queueTenantKeys({ sql, id }: Transaction, tenant: string): void {
  sql.exec(
    "INSERT OR REPLACE INTO outbox SELECT hash, ? FROM keys WHERE tenant = ? AND revokedAt IS NULL AND NOT unlisted",
    id,
    tenant,
  );
}

export function queueAllKeys({ sql, id }: Transaction): void {
  sql.exec("INSERT OR REPLACE INTO outbox SELECT hash, ? FROM keys WHERE revokedAt IS NULL AND NOT unlisted", id);
}

/**
 * A shard ignores a change unless its sequence exceeds the previous one. The sequence derives from the audit log's ids.
 */
export function getNextSequence(db: Database): number {
  return (db.kv.get<number>("sequenceBase") ?? 0) + getNextAuditId(db);
}

/** Keeps the sequence increasing across a mutation that replaces the audit log or appends nothing to it. */
export function advanceSequenceBase({ kv, id }: Transaction): void {
  kv.put("sequenceBase", id);
}

export function hasQueuedKeys({ sql }: Database): boolean {
  return sql.exec("SELECT 1 FROM outbox LIMIT 1").toArray().length > 0;
}

/** Sends the queued keys to their shards. Returns false if a shard failed; its keys stay queued. */
export async function deliverKeys(db: Database): Promise<boolean> {
  const shards = new Set<string>();
  for (const { hash } of db.sql.exec<{ hash: string }>("SELECT hash FROM outbox")) shards.add(getShardName(hash));
  const tryDeliverToShard = (shard: string): Promise<boolean> =>
    deliverToShard(db, shard).then(
      () => true,
      (error: unknown) => {
        logStoreError(error);
        return false;
      },
    );
  return (await pMap(shards, tryDeliverToShard, { concurrency: SHARD_CONCURRENCY })).every(Boolean);
}

async function deliverToShard(db: Database, shard: string): Promise<void> {
  for (let batch = readNextBatch(db, shard); batch.length > 0; batch = readNextBatch(db, shard)) {
    await pTimeout(db.env.KEYS.getByName(shard).update(batch), { milliseconds: TIMEOUT_MS });
    // A key that changed during the call has a greater sequence, so it stays queued.
    const maxSequence = Math.max(...batch.map(({ sequence }) => sequence));
    db.sql.exec(
      "DELETE FROM outbox WHERE hash BETWEEN ? AND ? AND sequence <= ?",
      shard,
      batch.at(-1)?.hash,
      maxSequence,
    );
  }
}

type QueuedKey = {
  hash: string;
  sequence: number;
  tenant: string;
  policy: string;
  suspended: number;
  expiresAt: string | null;
  isInvalid: number;
};

function readNextBatch({ sql }: Database, shard: string): KeyChange[] {
  const rows = sql.exec<QueuedKey>(
    `SELECT outbox.hash, sequence, tenant, policy, suspended, expiresAt,
       (tenants.id IS NULL OR removed OR unlisted OR revokedAt IS NOT NULL) AS isInvalid
     FROM outbox LEFT JOIN keys USING (hash) LEFT JOIN tenants ON tenants.id = tenant
     WHERE outbox.hash BETWEEN ?1 AND ?1 || 'g' ORDER BY outbox.hash LIMIT ?2`,
    shard,
    MAX_BATCH_KEYS,
  );
  return rows.toArray().map(({ hash, sequence, tenant, policy, suspended, expiresAt, isInvalid }) => {
    if (isInvalid) return { hash, sequence, record: null };
    const record = {
      keyId: getKeyId(hash),
      expiresAt: expiresAt === null ? undefined : Date.parse(expiresAt),
      tenant: { ...JSON.parse(policy), id: tenant },
      suspended: Boolean(suspended),
    };
    return { hash, sequence, record };
  });
}
