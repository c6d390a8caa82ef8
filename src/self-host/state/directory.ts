import { type FileHandle, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LaunchError } from "../launch-error.ts";
import { DatabaseManifest } from "./databases.ts";
import { JournalFiles } from "./journal-files.ts";
import { lockStateDirectory } from "./lock.ts";

/** The data that `probeWrite` writes: several times the size of a new ledger database. */
const PROBE_DATA = Buffer.alloc(384 * 1024);

export interface StateDirectory {
  lock: FileHandle;
  journal: JournalFiles;
  databases: DatabaseManifest;
  /** Throws if a write fails. Unlike a check of free space, this covers quotas and read-only file systems too. */
  probeWrite(): Promise<void>;
  close(): Promise<void>;
}

/** Creates the directory if needed, locks it and checks its databases. */
export async function openStateDirectory(path: string): Promise<StateDirectory> {
  let lock: FileHandle | undefined;
  try {
    lock = await lockStateDirectory(path);
    const databases = new DatabaseManifest(path);
    const journal = await JournalFiles.open(path);
    const probePath = join(path, "write-probe");
    return {
      lock,
      journal,
      databases,
      probeWrite: () => writeFile(probePath, PROBE_DATA).finally(() => rm(probePath, { force: true })),
      async close(): Promise<void> {
        try {
          databases.addNewDatabases();
        } catch {
          // The disk is full. The next start adds them.
        }
        await journal.log.close();
        await lock?.close();
      },
    };
  } catch (error) {
    await lock?.close();
    if (error instanceof LaunchError) throw error;
    throw new LaunchError(`Cannot use the state directory ${path}: ${(error as Error).message}`);
  }
}
