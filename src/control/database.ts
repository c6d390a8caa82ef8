import type { ExportSchema, TableExporter } from "../storage/table-export.ts";
import type { ControlEnv } from "./env.ts";

/** The schema migrations of the control object. Timestamps are ISO 8601 in UTC. */
export const MIGRATIONS = [
  `CREATE TABLE configs (version INTEGER PRIMARY KEY, at TEXT NOT NULL, actor TEXT NOT NULL, diff TEXT NOT NULL, catalog TEXT NOT NULL);
   -- A tenant's declaration in the config versions [since, until), so a version stores only the tenants it changes.
   CREATE TABLE declarations (
     tenant TEXT, since INTEGER, until INTEGER, body TEXT NOT NULL, PRIMARY KEY (tenant, since)
   ) WITHOUT ROWID;
   CREATE TABLE drains (cluster TEXT PRIMARY KEY) WITHOUT ROWID;
   CREATE TABLE tenants (
     id TEXT PRIMARY KEY, source TEXT NOT NULL, policy TEXT NOT NULL, createdAt TEXT NOT NULL,
     suspended INTEGER NOT NULL DEFAULT 0, removed INTEGER NOT NULL DEFAULT 0
   ) WITHOUT ROWID;
   -- A key removed from the config keeps its row, which preserves its revocation and expiry.
   CREATE TABLE keys (
     hash TEXT PRIMARY KEY, tenant TEXT NOT NULL, source TEXT NOT NULL, name TEXT, createdAt TEXT NOT NULL,
     expiresAt TEXT, revokedAt TEXT, unlisted INTEGER NOT NULL DEFAULT 0
   ) WITHOUT ROWID;
   CREATE INDEX keys_by_tenant ON keys (tenant, hash);
   CREATE TABLE outbox (hash TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE audit (
     id INTEGER PRIMARY KEY, at TEXT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, target TEXT NOT NULL, detail TEXT NOT NULL
   );`,
  `-- dueAt is in epoch milliseconds, the unit of setAlarm.
   CREATE TABLE rollouts (model TEXT PRIMARY KEY, dueAt INTEGER, body TEXT NOT NULL) WITHOUT ROWID;
   CREATE TABLE briefings (rollout TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
   CREATE TABLE notices (
     serial INTEGER PRIMARY KEY, id TEXT NOT NULL, at TEXT NOT NULL, body TEXT NOT NULL,
     attempts INTEGER NOT NULL DEFAULT 0, dueAt INTEGER NOT NULL DEFAULT 0
   );`,
  `-- The tenants that may have a ledger. Ledgers did not register before this format, so any existing tenant may.
   CREATE TABLE ledgers (tenant TEXT PRIMARY KEY) WITHOUT ROWID;
   INSERT INTO ledgers SELECT id FROM tenants;`,
];

/**
 * The exported data. It omits the key shards and their outbox, which an import rebuilds from `keys`, and `ledgers`,
 * because each imported ledger registers itself.
 */
export const EXPORT_SCHEMA: ExportSchema = {
  values: ["sealKey"],
  tables: {
    configs: ["version"],
    declarations: ["tenant", "since"],
    drains: ["cluster"],
    tenants: ["id"],
    keys: ["hash"],
    audit: ["id"],
    rollouts: ["model"],
    briefings: ["rollout"],
    notices: ["serial"],
  },
};

export interface Database {
  sql: SqlStorage;
  kv: SyncKvStorage;
  exporter: TableExporter;
  env: ControlEnv;
}

/** The database within the transaction of one mutation. */
export interface Transaction extends Database {
  /** Greater than the id of every earlier mutation. */
  id: number;
  actor: string;
  now: string;
}
