import { createHash, randomBytes } from "node:crypto";
import type { TenantPolicy } from "../config/schema.ts";

export interface Tenant extends TenantPolicy {
  id: string;
}

/** An API key as stored. It embeds its tenant's policy, so that authentication takes one read. */
export interface ApiKeyRecord {
  keyId: string;
  /** Epoch milliseconds. */
  expiresAt?: number;
  tenant: Tenant;
  suspended: boolean;
}

export function hashKey(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}

/** Generates an API key, and the hash under which it is stored. */
export function createKey(): { key: string; hash: string } {
  const key = `sk-${randomBytes(24).toString("hex")}`;
  return { key, hash: hashKey(key) };
}

/** A key's public id, used in usage reports, logs and the admin API. */
export function getKeyId(hash: string): string {
  return `key_${hash.slice(0, 16)}`;
}

/** Which of the 256 shards holds a key. */
export function getShardName(hash: string): string {
  return hash.slice(0, 2);
}

/** The next 48 bits of `hash`: enough to reject an invalid key without calling its shard. */
export function getKeyFingerprint(hash: string): number {
  return Number.parseInt(hash.slice(2, 14), 16);
}
