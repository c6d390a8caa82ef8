// Isolates send each batch at least once. A Durable Object applies it exactly once, by storing its id in `batches`.

const DAY_MS = 86_400_000;
/** Expired ids are deleted this many at a time, so that no call pays for a whole day's. */
const PRUNE_BATCH_SIZE = 256;

/** A subclass decides how long ids are retained. */
abstract class BatchDeduplicator {
  protected readonly storage: DurableObjectStorage;

  constructor(storage: DurableObjectStorage) {
    this.storage = storage;
  }

  /** Stores `batchId` and calls `apply` in one transaction. Does nothing and returns undefined for a retained id. */
  applyOnce<Result>(batchId: string, apply: () => Result): Result | undefined {
    return this.storage.transactionSync(() => {
      if (!this.addIdIfAbsent(batchId)) return undefined;
      const result = apply();
      this.pruneIds();
      return result;
    });
  }

  /** Returns whether `batchId` was added. */
  protected abstract addIdIfAbsent(batchId: string): boolean;
  protected abstract pruneIds(): void;
}

/** Retains the latest `maxIdCount` ids. Needs the table `batches (serial INTEGER PRIMARY KEY, id TEXT UNIQUE)`. */
export class CountBoundedDeduplicator extends BatchDeduplicator {
  readonly #maxIdCount: number;

  constructor(storage: DurableObjectStorage, maxIdCount: number) {
    super(storage);
    this.#maxIdCount = maxIdCount;
  }

  clearIds(): void {
    this.storage.sql.exec("DELETE FROM batches");
  }

  protected addIdIfAbsent(batchId: string): boolean {
    const query = "INSERT OR IGNORE INTO batches (id) VALUES (?) RETURNING 1";
    return this.storage.sql.exec(query, batchId).toArray().length > 0;
  }

  protected pruneIds(): void {
    const query = "DELETE FROM batches WHERE serial <= (SELECT max(serial) FROM batches) - ?";
    this.storage.sql.exec(query, this.#maxIdCount);
  }
}

/** Retains all ids of today and yesterday, in UTC. Needs the table `batches (day, id, PRIMARY KEY (day, id))`. */
export class AgeBoundedDeduplicator extends BatchDeduplicator {
  /** The last day on which no expired ids were left. */
  #fullyPrunedDay = 0;

  /** Like `applyOnce` for each batch, but it also matches expired ids and prunes none, so a replay can be repeated. */
  replayBatches<Batch extends { id: string }>(batches: Batch[], apply: (batch: Batch) => void): void {
    const query = "SELECT id FROM batches WHERE id IN (SELECT value FROM json_each(?))";
    const rows = this.storage.sql.exec<{ id: string }>(query, JSON.stringify(batches.map(({ id }) => id)));
    const storedIds = new Set(rows.toArray().map(({ id }) => id));
    for (const batch of batches) {
      if (storedIds.has(batch.id)) continue;
      this.storage.transactionSync(() => {
        if (this.addIdIfAbsent(batch.id)) apply(batch);
      });
    }
  }

  protected addIdIfAbsent(batchId: string): boolean {
    const { sql } = this.storage;
    const today = getEpochDay();
    const matches = sql.exec("SELECT 1 FROM batches WHERE day IN (?, ?) AND id = ?", today - 1, today, batchId);
    if (matches.toArray().length > 0) return false;
    sql.exec("INSERT INTO batches VALUES (?, ?)", today, batchId);
    return true;
  }

  protected pruneIds(): void {
    const today = getEpochDay();
    if (this.#fullyPrunedDay === today) return;
    const { rowsWritten } = this.storage.sql.exec(
      "DELETE FROM batches WHERE (day, id) IN (SELECT day, id FROM batches WHERE day < ? LIMIT ?)",
      today - 1,
      PRUNE_BATCH_SIZE,
    );
    if (rowsWritten < PRUNE_BATCH_SIZE) this.#fullyPrunedDay = today;
  }
}

function getEpochDay(): number {
  return Math.floor(Date.now() / DAY_MS);
}
