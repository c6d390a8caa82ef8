import { SetupError } from "../core/errors.ts";

/**
 * Applies the pending `migrations` to a Durable Object's tables. The stored `format` is the number of migrations
 * applied, so never change a released migration: append a new one.
 */
export function applyMigrations(storage: DurableObjectStorage, migrations: string[]): void {
  const format = storage.kv.get<number>("format") ?? 0;
  if (format === migrations.length) return;
  if (format > migrations.length) {
    throw new SetupError(
      `The stored data has format ${format}, and this release reads only up to ${migrations.length}.`,
    );
  }
  storage.transactionSync(() => {
    for (const migration of migrations.slice(format)) storage.sql.exec(migration);
    storage.kv.put("format", migrations.length);
  });
}
