import { randomUUID } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { lstat, open, rename, writeFile } from "node:fs/promises";
import { pluralize } from "../../core/format.ts";
import { CommandError } from "../errors.ts";
import { printResult } from "../terminal/output.ts";
import { withProgress } from "../terminal/progress.ts";
import { AdminClient } from "./client.ts";
import type { AdminOptions } from "./command.ts";
import { getRecordType } from "./export-file.ts";

export interface ExportOptions extends AdminOptions {
  force?: boolean;
}

export async function runExport(file: string, options: ExportOptions): Promise<void> {
  const admin = new AdminClient(options.url);
  const existing = await lstat(file).catch(() => undefined);
  if (file === "-" || (existing && !existing.isFile())) throw new CommandError(`${file} is not a regular file.`);
  if (existing && !options.force) throw new CommandError(`${file} exists. Pass --force to overwrite it.`);

  let lineCount = 0;
  async function* fetchPages(reportProgress: (text: string) => void): AsyncGenerator<string> {
    let lastLine = "";
    let cursor: string | undefined;
    do {
      const response = await admin.sendRaw("GET", "/export", undefined, { cursor });
      const page = await admin.readText(response);
      const pageLines = page.split("\n").filter(Boolean);
      lineCount += pageLines.length;
      lastLine = pageLines.at(-1) ?? lastLine;
      reportProgress(`Exporting: ${pluralize(lineCount, "record")}`);
      yield page;
      cursor = response.headers.get("x-next-cursor") ?? undefined;
    } while (cursor !== undefined);
    if (getRecordType(lastLine) !== "end") throw new CommandError("The export is incomplete: it has no end record.");
  }
  await withProgress((reportProgress) => writeFileAtomically(file, fetchPages(reportProgress)));
  printResult(
    options,
    { file, lines: lineCount },
    ({ file }) => `Exported ${pluralize(lineCount, "record")} to ${file}. Store the file securely.`,
  );
}

/** Writes to a temporary file with mode 0600, syncs it and renames it, so that `file` is never incomplete. */
async function writeFileAtomically(file: string, chunks: AsyncIterable<string>): Promise<void> {
  const temporaryPath = `${file}.${randomUUID().slice(0, 8)}.partial`;
  const removeTemporaryFile = (): void => rmSync(temporaryPath, { force: true });
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => {
      removeTemporaryFile();
      process.kill(process.pid, signal);
    });
  }
  try {
    const handle = await open(temporaryPath, "wx", 0o600);
    try {
      await writeFile(handle, chunks);
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(temporaryPath, file);
  } catch (error) {
    if (existsSync(temporaryPath)) removeTemporaryFile();
    throw new CommandError(`${file} was not written. ${(error as Error).message}`);
  }
}
