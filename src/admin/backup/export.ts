// Exports every store, one page per request. All state between pages is in the cursor.
import { Buffer } from "node:buffer";
import { pMapIterable } from "p-map";
import * as z from "zod";
import {
  cellSchema,
  EXPORT_FORMAT,
  getNextPosition,
  START_POSITION,
  STORES,
} from "../../control/contract/export-format.ts";
import { createBadRequestError } from "../../core/errors.ts";
import type { Env } from "../../gateway/env.ts";
import { flushQueues } from "../../gateway/isolate.ts";
import { SINGLETON_NAME } from "../../runtime/context.ts";
import type { TablePage } from "../../storage/table-export.ts";
import type { ControlClient } from "../control-client.ts";
import { awaitStoreCall, getExportableObject } from "./exportable-objects.ts";

/** Each object costs one subrequest. */
const MAX_OBJECTS_PER_PAGE = 200;
const READ_CONCURRENCY = 16;
const TARGET_PAGE_CHARACTERS = 2_000_000;

const positionSchema = z.object({
  line: z.int(),
  sum: z.string(),
  change: z.int(),
  store: z.enum(STORES),
  /** The last object read. `tableCursor` is set if it has more rows. */
  name: z.string(),
  tableCursor: z.object({ table: z.string(), key: z.array(cellSchema) }).optional(),
});
type Position = z.output<typeof positionSchema>;

interface ExportResponse {
  text: string;
  nextCursor?: string;
}

export async function exportPage(
  env: Env,
  control: ControlClient,
  cursor: string | undefined,
): Promise<ExportResponse> {
  if (cursor !== undefined) return new PageWriter(env, control, parseCursor(cursor)).writePage();
  await flushQueues(env);
  const { source, change } = await control.query("beginExport", undefined);
  const writer = new PageWriter(env, control, { ...START_POSITION, change, store: STORES[0], name: "" });
  writer.appendLine({ type: "header", format: EXPORT_FORMAT, source });
  return writer.writePage();
}

function parseCursor(cursor: string): Position {
  try {
    return positionSchema.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw createBadRequestError("cursor", "query.cursor: expected the x-next-cursor header of the previous page");
  }
}

class PageWriter {
  readonly #env: Env;
  readonly #control: ControlClient;
  #position: Position;
  #text = "";

  constructor(env: Env, control: ControlClient, position: Position) {
    this.#env = env;
    this.#control = control;
    this.#position = position;
  }

  appendLine(content: object): void {
    const checksumPosition = getNextPosition(this.#position, content);
    this.#position = { ...this.#position, ...checksumPosition };
    this.#text += `${JSON.stringify({ ...content, ...checksumPosition })}\n`;
  }

  async writePage(): Promise<ExportResponse> {
    const names = await this.#listNextNames();
    if (names.length > 0) {
      await this.#appendObjects(names);
      return { text: this.#text, nextCursor: Buffer.from(JSON.stringify(this.#position)).toString("base64url") };
    }
    const store = STORES[STORES.indexOf(this.#position.store) + 1];
    if (store) {
      this.#position = { ...this.#position, store, name: "" };
      return this.writePage();
    }
    this.appendLine({ type: "end" });
    return { text: this.#text };
  }

  async #listNextNames(): Promise<string[]> {
    const { store, name, tableCursor } = this.#position;
    if (tableCursor) return [name];
    if (store === "ledger") return this.#listLedgersAfter(name);
    const allNames =
      store === "jury" ? (await this.#control.query("listRollouts", undefined)).map(({ id }) => id) : [SINGLETON_NAME];
    return allNames
      .filter((other) => other > name)
      .sort()
      .slice(0, MAX_OBJECTS_PER_PAGE);
  }

  /** Empty only if no ledger follows `cursor`. */
  async #listLedgersAfter(cursor: string): Promise<string[]> {
    const { items, nextCursor } = await this.#control.query("listLedgers", { cursor, limit: MAX_OBJECTS_PER_PAGE });
    return items.length > 0 || nextCursor === null ? items : this.#listLedgersAfter(nextCursor);
  }

  async #appendObjects(names: string[]): Promise<void> {
    const { store, change, tableCursor: after } = this.#position;
    const hints = store === "ledger" ? await this.#control.query("getLocationHints", names) : undefined;
    const readObject = async (name: string): Promise<TablePage & { name: string }> => {
      const { chunk, next } = await (store === "control"
        ? this.#control.query("readExportPage", { change, after })
        : awaitStoreCall(getExportableObject(this.#env, store, name, hints?.get(name)).exportPage(after)));
      return { name, chunk, next };
    };
    for await (const { name, chunk, next } of pMapIterable(names, readObject, { concurrency: READ_CONCURRENCY })) {
      if (chunk) this.appendLine({ type: "rows", store, name, table: chunk.table, rows: chunk.rows });
      this.#position = { ...this.#position, name, tableCursor: next };
      if (next || this.#text.length >= TARGET_PAGE_CHARACTERS) return;
    }
  }
}
