import type { Catalog } from "../config/schema.ts";
import type { Snapshot } from "../config/snapshot.ts";
import { GatewayError } from "../core/errors.ts";
import { writeAuditEntry } from "./audit.ts";
import { type ClusterView, catalogSchema } from "./contract/responses.ts";
import type { Database, Transaction } from "./database.ts";
import { loadLiveRollouts } from "./rollout-store.ts";

/** Returns 0 if no config has been applied. */
export function getLatestVersion({ sql }: Database): number {
  return sql.exec<{ version: number | null }>("SELECT max(version) AS version FROM configs").one().version ?? 0;
}

export function getCatalog(db: Database, version = getLatestVersion(db)): Catalog {
  if (version === 0) return catalogSchema.parse({ clusters: {}, models: {} });
  const [row] = db.sql.exec<{ catalog: string }>("SELECT catalog FROM configs WHERE version = ?", version);
  if (!row) throw new GatewayError("not-found", `There is no version ${version} of the config.`);
  // Parsing again applies the defaults of keys that were added to the schema after this version was stored.
  return catalogSchema.parse(JSON.parse(row.catalog));
}

export function getRevision({ kv }: Database): number {
  return kv.get<number>("revision") ?? 0;
}

/** Makes every isolate reload the snapshot. */
export function incrementRevision(tx: Transaction): void {
  tx.kv.put("revision", getRevision(tx) + 1);
}

export function buildSnapshot(db: Database): Snapshot {
  const catalog = getCatalog(db);
  const drains = db.sql.exec<{ cluster: string }>("SELECT cluster FROM drains").toArray();
  const drained = drains.map(({ cluster }) => cluster).filter((id) => Object.hasOwn(catalog.clusters, id));
  return {
    ...catalog,
    revision: getRevision(db),
    sealKey: db.kv.get("sealKey") as string,
    drained,
    rollouts: loadLiveRollouts(db),
  };
}

export function listClusters(db: Database): ClusterView[] {
  const { clusters, models, drained } = buildSnapshot(db);
  return Object.entries(clusters).map(([id, { url, region, transport, dedicated }]) => ({
    id,
    url,
    region,
    transport,
    models: Object.entries(models)
      .filter(([, { versions }]) => Object.values(versions).some((version) => version.clusters.includes(id)))
      .map(([model]) => model),
    dedicated,
    drained: drained.includes(id),
  }));
}

export function setDrained(tx: Transaction, { id, drained }: { id: string; drained: boolean }): ClusterView {
  const cluster = listClusters(tx).find((cluster) => cluster.id === id);
  if (!cluster) throw new GatewayError("not-found", `There is no cluster ${JSON.stringify(id)}.`);
  if (cluster.drained === drained) return cluster;
  tx.sql.exec(drained ? "INSERT INTO drains VALUES (?)" : "DELETE FROM drains WHERE cluster = ?", id);
  incrementRevision(tx);
  writeAuditEntry(tx, drained ? "cluster.drain" : "cluster.undrain", id);
  return { ...cluster, drained };
}
