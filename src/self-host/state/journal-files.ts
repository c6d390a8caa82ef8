import { appendFile, type FileHandle, mkdir, open, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** Fits about 900 unrecorded rows. A larger checkpoint needs free disk space. */
const CHECKPOINT_BYTES = 256 * 1024;
const CHECKPOINT_NAMES = ["checkpoint-0", "checkpoint-1"];
const LOG_NAME = "log";

/**
 * The usage journal on disk: a log that workerd appends to, and two checkpoint files of which one is in use.
 * Those are preallocated and overwritten in place, so that a checkpoint succeeds on a full disk.
 */
export class JournalFiles {
  static async open(stateDir: string): Promise<JournalFiles> {
    const directory = join(stateDir, "journal");
    await mkdir(directory, { recursive: true });
    for (const name of CHECKPOINT_NAMES) await appendFile(join(directory, name), "");
    return new JournalFiles(directory, await open(join(directory, LOG_NAME), "a"));
  }

  readonly log: FileHandle;
  readonly #directory: string;
  #nextIndex = 0;

  private constructor(directory: string, log: FileHandle) {
    this.#directory = directory;
    this.log = log;
  }

  async readEntries(): Promise<string> {
    const texts = [...CHECKPOINT_NAMES, LOG_NAME].map((name) => readFile(join(this.#directory, name), "utf8"));
    return (await Promise.all(texts)).join("\n");
  }

  /** Replaces all entries with `entries`. Whichever step is interrupted, the files still have each of them. */
  async writeCheckpoint(entries: string): Promise<void> {
    await this.#overwriteCheckpoint(this.#nextIndex, entries);
    this.#nextIndex = 1 - this.#nextIndex;
    await this.#overwriteCheckpoint(this.#nextIndex, "");
    await this.log.truncate();
  }

  async #overwriteCheckpoint(index: number, entries: string): Promise<void> {
    const path = join(this.#directory, CHECKPOINT_NAMES[index] as string);
    const { size } = await stat(path);
    const padded = Buffer.alloc(Math.max(size, CHECKPOINT_BYTES, Buffer.byteLength(entries)), "\n");
    padded.write(entries);
    await writeFile(path, padded, { flag: "r+" });
  }
}
