import { getNextPosition, type Line, START_POSITION } from "../../control/contract/export-format.ts";
import type { ImportResult } from "../../control/contract/responses.ts";
import { formatNumber, pluralize } from "../../core/format.ts";
import { CommandError } from "../errors.ts";
import { printResult, requireConfirmation } from "../terminal/output.ts";
import { withProgress } from "../terminal/progress.ts";
import { AdminClient, GatewayUnavailableError } from "./client.ts";
import type { AdminOptions } from "./command.ts";
import { getRecordType, readLines } from "./export-file.ts";

const BATCH_LIMITS = { lines: 500, bytes: 8 * 1024 * 1024 };

export async function runImport(file: string, options: AdminOptions): Promise<void> {
  const admin = new AdminClient(options.url);
  const recordCount = await verifyExportFile(file);
  await requireConfirmation(options, `Import ${pluralize(recordCount, "record")} into ${admin.url}?`);
  let imported: ImportResult = { lines: 0, done: false };
  await withProgress(async (reportProgress) => {
    for await (const batch of batchLines(readLines(file))) {
      imported = await admin.readJson<ImportResult>(await admin.sendRaw("POST", "/import", batch));
      reportProgress(`Importing: ${formatNumber(imported.lines)} of ${pluralize(recordCount, "record")}`);
    }
  }).catch((error: unknown) => {
    if (!(error instanceof GatewayUnavailableError)) throw error;
    throw new CommandError(`${error.message}\nRun the import again to finish it. Nothing is counted twice.`);
  });
  if (!imported.done)
    throw new CommandError(`The gateway stored only ${imported.lines} of ${pluralize(recordCount, "record")}.`);
  printResult(
    options,
    { file, lines: imported.lines },
    ({ file }) => `Imported ${pluralize(recordCount, "record")} from ${file}.`,
  );
}

/**
 * Verifies every checksum before the upload, so that a truncated or corrupt file changes nothing. Returns the record
 * count.
 */
async function verifyExportFile(file: string): Promise<number> {
  let count = 0;
  let position = START_POSITION;
  let type: unknown;
  for await (const line of readLines(file)) {
    type = getRecordType(line);
    if (++count === 1 && type !== "header") throw new CommandError(`${file} is not a file from \`sluice export\`.`);
    const { line: _number, sum, ...content } = JSON.parse(type === undefined ? "{}" : line) as Partial<Line>;
    position = getNextPosition(position, content);
    if (sum !== position.sum) throw new CommandError(`${file} is corrupt at record ${count}, so nothing was imported.`);
  }
  if (type !== "end") throw new CommandError(`${file} is incomplete, so nothing was imported.`);
  return count;
}

async function* batchLines(lines: AsyncIterable<string>): AsyncGenerator<string> {
  let batch: string[] = [];
  let bytes = 0;
  for await (const line of lines) {
    const size = Buffer.byteLength(line) + 1;
    if (batch.length === BATCH_LIMITS.lines || (bytes > 0 && bytes + size > BATCH_LIMITS.bytes)) {
      yield batch.join("");
      batch = [];
      bytes = 0;
    }
    batch.push(`${line}\n`);
    bytes += size;
  }
  yield batch.join("");
}
