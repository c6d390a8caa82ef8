import { DurableObject } from "cloudflare:workers";
import { applyMigrations } from "../storage/migrations.ts";
import { type ApiKeyRecord, getKeyFingerprint } from "./keys.ts";

/** The keys in a shard. `revision` changes whenever one of their records does. */
export interface KeyIndex {
  revision: number;
  fingerprints: Set<number>;
}

export interface KeyChange {
  hash: string;
  /** Null deletes the key. */
  record: ApiKeyRecord | null;
  /** Increases with each change to a key, so that a late or repeated delivery is ignored. */
  sequence: number;
}

const MIGRATIONS = ["CREATE TABLE grants (hash TEXT PRIMARY KEY, sequence INTEGER NOT NULL, body TEXT) WITHOUT ROWID"];

/** The API keys with one hash prefix: a read replica that the control object updates. */
export class KeyShard extends DurableObject<unknown> {
  constructor(state: DurableObjectState, env: unknown) {
    super(state, env);
    applyMigrations(state.storage, MIGRATIONS);
  }

  /** Returns undefined if `knownRevision` is current. */
  getIndex(knownRevision: number | undefined): KeyIndex | undefined {
    const revision = this.#revision;
    if (revision === knownRevision) return undefined;
    const rows = this.ctx.storage.sql.exec<{ hash: string }>("SELECT hash FROM grants WHERE body IS NOT NULL");
    return { revision, fingerprints: new Set(rows.toArray().map(({ hash }) => getKeyFingerprint(hash))) };
  }

  getRecord(hash: string): ApiKeyRecord | undefined {
    const [row] = this.ctx.storage.sql.exec<{ body: string | null }>("SELECT body FROM grants WHERE hash = ?", hash);
    return row?.body ? JSON.parse(row.body) : undefined;
  }

  update(changes: KeyChange[]): void {
    for (const { hash, sequence, record } of changes) {
      this.ctx.storage.sql.exec(
        `INSERT INTO grants VALUES (?, ?, ?)
         ON CONFLICT DO UPDATE SET sequence = excluded.sequence, body = excluded.body WHERE excluded.sequence > sequence`,
        hash,
        sequence,
        record && JSON.stringify(record),
      );
    }
    this.ctx.storage.kv.put("revision", this.#revision + 1);
  }

  get #revision(): number {
    return this.ctx.storage.kv.get<number>("revision") ?? 0;
  }
}
