import QuickLRU from "quick-lru";
import type { WorkerContext } from "../../runtime/context.ts";
import { createStoreUnavailableError, logStoreError, withRpcTimeout } from "../../runtime/rpc.ts";
import { StaleWhileRevalidateCache } from "../../runtime/stale-while-revalidate-cache.ts";
import type { KeyIndex, KeyShard } from "../key-shard.ts";
import { type ApiKeyRecord, getKeyFingerprint, getShardName, hashKey } from "../keys.ts";

export interface KeyBindings {
  KEYS: DurableObjectNamespace<KeyShard>;
}

type IndexCache = StaleWhileRevalidateCache<KeyBindings, KeyIndex>;

interface CachedKey {
  hash: string;
  index: IndexCache;
  /** The revision of the shard's index when `record` was read. */
  revision: number;
  record: ApiKeyRecord;
}

/** An isolate's copy of the API keys that it has seen. Invalid keys are rejected by fingerprint, without an RPC. */
export class KeyCache {
  readonly #indexesByShard = new Map<string, IndexCache>();
  /** By plaintext key, since hashing costs a tenth of a small request. Invalid keys are never added. */
  readonly #validKeys = new QuickLRU<string, CachedKey>({ maxSize: 5000 });
  /** Entries expire, since a lookup never resolves if the request that started it is cancelled. */
  readonly #pendingLookups = new QuickLRU<string, Promise<ApiKeyRecord | undefined>>({ maxSize: 5000, maxAge: 1000 });

  /** Returns undefined if `key` does not exist or was revoked. */
  async findKey(context: WorkerContext<KeyBindings>, key: string): Promise<ApiKeyRecord | undefined> {
    const cached = this.#validKeys.get(key);
    const hash = cached?.hash ?? hashKey(key);
    const index = cached?.index ?? this.#getIndex(getShardName(hash));
    const { revision, fingerprints } = await index.get(context);
    if (cached?.revision === revision) return cached.record;
    if (!fingerprints.has(getKeyFingerprint(hash))) return undefined;
    try {
      const record = await this.#fetchRecord(context, hash, revision);
      if (record) this.#validKeys.set(key, { hash, index, revision, record });
      return record;
    } catch (error) {
      logStoreError(error);
      if (!cached) throw createStoreUnavailableError();
      return cached.record;
    }
  }

  invalidate(): void {
    for (const index of this.#indexesByShard.values()) index.invalidate();
  }

  /** Concurrent requests share one RPC. Each needs its own timeout, since the RPC may belong to another request. */
  #fetchRecord(context: WorkerContext<KeyBindings>, hash: string, revision: number): Promise<ApiKeyRecord | undefined> {
    const id = `${revision} ${hash}`;
    const pending = this.#pendingLookups.get(id);
    if (pending) return withRpcTimeout(pending);
    const lookup = withRpcTimeout(context.env.KEYS.getByName(getShardName(hash)).getRecord(hash));
    this.#pendingLookups.set(id, lookup);
    context.executionCtx.waitUntil(Promise.allSettled([lookup]).then(() => this.#pendingLookups.delete(id)));
    return lookup;
  }

  #getIndex(shard: string): IndexCache {
    const index: IndexCache =
      this.#indexesByShard.get(shard) ??
      new StaleWhileRevalidateCache(
        async (env, previous) =>
          (await env.KEYS.getByName(shard).getIndex(previous?.revision)) ?? (previous as KeyIndex),
      );
    this.#indexesByShard.set(shard, index);
    return index;
  }
}
