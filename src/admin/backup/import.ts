// Imports an export, one batch of lines per request.
import pMap from "p-map";
import * as z from "zod";
import { createNotEmptyError, type ImportProgress } from "../../control/backup.ts";
import {
  EXPORT_FORMAT,
  getNextPosition,
  type Line,
  lineSchema,
  type RowsLine,
  START_POSITION,
} from "../../control/contract/export-format.ts";
import type { ImportResult } from "../../control/contract/responses.ts";
import { createBadRequestError, GatewayError } from "../../core/errors.ts";
import type { Env } from "../../gateway/env.ts";
import { flushQueues } from "../../gateway/isolate.ts";
import { SINGLETON_NAME } from "../../runtime/context.ts";
import type { ControlClient } from "../control-client.ts";
import { awaitStoreCall, getExportableObject } from "./exportable-objects.ts";

export const MAX_BATCH_BYTES = 8 * 1024 * 1024;
/** Each line can cost one subrequest, and Cloudflare allows 1,000 per request. */
const MAX_BATCH_LINES = 500;
const RESTORE_CONCURRENCY = 16;

const anyHeaderSchema = z.object({ type: z.literal("header"), format: z.unknown() });

export async function importBatch(env: Env, control: ControlClient, text: string): Promise<ImportResult> {
  const lines = parseLines(text);
  const [first, last] = [lines[0], lines.at(-1)];
  if (!first || !last) throw createBadRequestError(undefined, "The body is empty. Send lines of an export.");
  const stored = await control.query("getImportProgress", undefined);
  const isStart = first.type === "header" && !(stored?.isDone && stored.source === first.source);
  const from = isStart ? { ...START_POSITION, source: first.source, isDone: false } : stored;
  if (!from) throw createBadRequestError(undefined, "An import must begin with the export's first line, its header.");

  const newLines = getNewLines(from, lines);
  if (isStart) await clearGateway(env, control, from.source, stored === undefined);
  // A ledger's location hint depends on its tenant's policy, so the lines before the first ledger are stored first.
  const ledgerIndex = Math.max(
    0,
    newLines.findIndex((line) => line.type === "rows" && line.store === "ledger"),
  );
  const progress = await storeLines(env, control, from, newLines.slice(0, ledgerIndex));
  await storeLines(env, control, progress, newLines.slice(ledgerIndex));
  return { lines: last.line, done: last.type === "end" };
}

async function storeLines(
  env: Env,
  control: ControlClient,
  from: ImportProgress,
  lines: Line[],
): Promise<ImportProgress> {
  const last = lines.at(-1);
  if (!last) return from;
  const rows = lines.filter((line) => line.type === "rows");
  await restoreOtherStores(env, control, rows);
  const to = { source: from.source, line: last.line, sum: last.sum, isDone: last.type === "end" };
  await control.mutate("advanceImport", { from, to, chunks: rows.filter(({ store }) => store === "control") });
  return to;
}

function parseLines(text: string): Line[] {
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  if (lines.length > MAX_BATCH_LINES)
    throw new GatewayError("too-large", `The batch has ${lines.length} lines; the maximum is ${MAX_BATCH_LINES}.`);
  return lines.map((line, index) => {
    const invalidLineMessage = `Line ${index + 1} of the batch is not a whole line of an export.`;
    let value: unknown;
    try {
      value = JSON.parse(line);
    } catch {
      throw createBadRequestError(undefined, invalidLineMessage);
    }
    const format = anyHeaderSchema.safeParse(value).data?.format ?? EXPORT_FORMAT;
    if (format !== EXPORT_FORMAT)
      throw createBadRequestError(
        undefined,
        `The export has format ${JSON.stringify(format)}, and this release reads ${EXPORT_FORMAT}.`,
      );
    const { data } = lineSchema.safeParse(value);
    if (!data) throw createBadRequestError(undefined, invalidLineMessage);
    return data;
  });
}

/** Returns the lines that are not yet stored. Throws unless they continue the same, unmodified file. */
function getNewLines(from: ImportProgress, lines: Line[]): Line[] {
  const newLines: Line[] = [];
  for (const next of lines) {
    const { line, sum, ...content } = next;
    const previous = newLines.at(-1) ?? from;
    const isStored = newLines.length === 0 && (line < from.line ? content.type !== "end" : sum === from.sum);
    if (isStored) continue;
    if (from.isDone) throw createNotEmptyError("has had another import already");
    if (line !== previous.line + 1)
      throw createBadRequestError(
        undefined,
        `Line ${previous.line + 1} of the export must come next, and line ${line} came.`,
      );
    if (sum !== getNextPosition(previous, content).sum)
      throw createBadRequestError(undefined, `Line ${line} of the export was changed, or belongs to another export.`);
    newLines.push(next);
  }
  return newLines;
}

async function clearGateway(env: Env, control: ControlClient, source: string, isFirstAttempt: boolean): Promise<void> {
  const metrics = env.METRICS.getByName(SINGLETON_NAME);
  await flushQueues(env);
  // One RPC to the metrics object, instead of one to each tenant's ledger.
  if (isFirstAttempt && (await awaitStoreCall(metrics.hasUsage()))) throw createNotEmptyError("has served requests");
  await control.mutate("beginImport", source);
  await awaitStoreCall(metrics.clear());
}

/** Restores the rows of every store except the control object. Each object receives its chunks in order. */
async function restoreOtherStores(env: Env, control: ControlClient, lines: RowsLine[]): Promise<void> {
  const tenantIds = lines.filter(({ store }) => store === "ledger").map(({ name }) => name);
  const hints = await control.query("getLocationHints", tenantIds);
  const restoreChunks = async (chunks: RowsLine[]): Promise<void> => {
    for (const { store, name, table, rows } of chunks)
      if (store !== "control")
        await awaitStoreCall(getExportableObject(env, store, name, hints.get(name)).importChunk({ table, rows }));
  };
  const byObject = Map.groupBy(lines, ({ store, name }) => `${store} ${name}`);
  await pMap(byObject.values(), restoreChunks, { concurrency: RESTORE_CONCURRENCY });
}
