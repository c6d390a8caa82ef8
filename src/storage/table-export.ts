import { createBadRequestError, type GatewayError } from "../core/errors.ts";

type Cell = string | number | null;
export type Row = Record<string, Cell>;

/** Consecutive rows of one table. */
export interface TableChunk {
  table: string;
  rows: Row[];
}

/** The table and primary key of the last row that was read. */
export interface ExportCursor {
  table: string;
  key: Cell[];
}

export interface TablePage {
  chunk?: TableChunk;
  /** Omitted on the last page. */
  next?: ExportCursor;
}

/** The data of a Durable Object that an export contains. */
export interface ExportSchema {
  /** Each table, with the columns of its primary key. */
  tables: Record<string, string[]>;
  /** Keys of its key-value storage, whose values are plain JSON. */
  values?: string[];
}

/** Key-value storage is exported as a table with this name, before all other tables. */
export const KV_TABLE_NAME = "values";
const MAX_CHUNK_CHARACTERS = 500_000;
const MAX_QUOTED_NAME_LENGTH = 64;

/**
 * Exports a Durable Object's tables in chunks, and imports them. Table and column names in SQL come only from the
 * schema, never from the imported file.
 */
export class TableExporter {
  readonly #storage: DurableObjectStorage;
  readonly #tables: Map<string, string[]>;
  readonly #values: string[];

  constructor(storage: DurableObjectStorage, { tables, values = [] }: ExportSchema) {
    this.#storage = storage;
    this.#tables = new Map(Object.entries(tables));
    this.#values = values;
  }

  readPage(after: ExportCursor | undefined): TablePage {
    let chunk: TableChunk | undefined;
    let size = 0;
    for (const [table, row] of this.#iterateRowsAfter(after)) {
      const isFull = size >= MAX_CHUNK_CHARACTERS && table !== KV_TABLE_NAME;
      if (chunk && (chunk.table !== table || isFull)) return { chunk, next: this.#getEndCursor(chunk) };
      chunk ??= { table, rows: [] };
      chunk.rows.push(row);
      size += JSON.stringify(row).length;
    }
    return { chunk };
  }

  /** Rows replace existing rows with the same primary key, so writing a chunk is idempotent. */
  writeChunk({ table, rows }: TableChunk): void {
    const { sql, kv } = this.#storage;
    if (table === KV_TABLE_NAME) {
      for (const { key, json } of rows) {
        const knownKey = this.#values.find((name) => name === key);
        if (!knownKey) throw createUnknownNameError("key", String(key), this.#values);
        kv.put(knownKey, JSON.parse(String(json)));
      }
      return;
    }
    if (!this.#tables.has(table)) throw createUnknownNameError("table", table, [...this.#tables.keys()]);
    const columns = sql.exec(`SELECT * FROM ${table} LIMIT 0`).columnNames;
    const replaceStatement = `REPLACE INTO ${table} VALUES (${columns.map(() => "?")})`;
    for (const row of rows) {
      if (Object.keys(row).length !== columns.length || !columns.every((column) => column in row))
        throw createBadRequestError(
          undefined,
          `The export's rows of ${table} must have the columns ${columns.join(", ")}.`,
        );
      sql.exec(replaceStatement, ...columns.map((column) => row[column]));
    }
  }

  clear(): void {
    for (const table of this.#tables.keys()) this.#storage.sql.exec(`DELETE FROM ${table}`);
    for (const key of this.#values) this.#storage.kv.delete(key);
  }

  *#iterateRowsAfter(after: ExportCursor | undefined): Iterable<[string, Row]> {
    const { sql, kv } = this.#storage;
    for (const key of after ? [] : this.#values) {
      const value = kv.get(key);
      if (value !== undefined) yield [KV_TABLE_NAME, { key, json: JSON.stringify(value) }];
    }
    const tables = [...this.#tables];
    const resumeIndex = tables.findIndex(([table]) => table === after?.table);
    for (const [table, key] of tables.slice(Math.max(0, resumeIndex))) {
      const bounds = table === after?.table ? after.key : [];
      const where = bounds.length > 0 ? `WHERE (${key}) > (${key.map(() => "?")})` : "";
      for (const row of sql.exec<Row>(`SELECT * FROM ${table} ${where} ORDER BY ${key}`, ...bounds)) yield [table, row];
    }
  }

  #getEndCursor({ table, rows }: TableChunk): ExportCursor {
    return { table, key: this.#tables.get(table)?.map((column) => rows.at(-1)?.[column] ?? null) ?? [] };
  }
}

function createUnknownNameError(kind: "key" | "table", name: string, expected: string[]): GatewayError {
  const message = `Unknown ${kind} ${JSON.stringify(name.slice(0, MAX_QUOTED_NAME_LENGTH))} in the export`;
  return createBadRequestError(
    undefined,
    `${message}; expected ${expected.length > 0 ? `one of: ${expected.join(", ")}` : "none"}.`,
  );
}
