import { createReadStream } from "node:fs";
import { CommandError } from "../errors.ts";

/** Returns the `type` field of an export record, or undefined if `line` is not one. */
export function getRecordType(line: string): unknown {
  try {
    return JSON.parse(line).type;
  } catch {
    return undefined;
  }
}

/** Yields the non-empty lines of `file`. node:readline also splits at U+2028, which JSON does not escape. */
export async function* readLines(file: string): AsyncGenerator<string> {
  let partialLine = "";
  try {
    for await (const chunk of createReadStream(file, "utf8")) {
      const lines = (chunk as string).split("\n");
      lines[0] = partialLine + lines[0];
      partialLine = lines.pop() as string;
      // Trimming drops a carriage return and a byte-order mark.
      yield* lines.map((line) => line.trim()).filter(Boolean);
    }
  } catch (error) {
    throw new CommandError(`Cannot read ${file}: ${(error as Error).message}`);
  }
  if (partialLine.trim()) yield partialLine.trim();
}
