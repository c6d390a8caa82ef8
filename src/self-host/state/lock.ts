import { type FileHandle, mkdir, open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tryLock } from "fs-native-extensions";
import { LaunchError } from "../launch-error.ts";

const LOCK_FILE = "gateway.lock";
/** After a launcher is killed, its workerd holds the lock until the watchdog has killed it too. */
const LOCK_TIMEOUT_MS = 3000;
const RETRY_INTERVAL_MS = 50;

/**
 * Takes an exclusive kernel lock on `stateDir`. The lock belongs to the returned file: it is held until every process
 * that has the descriptor has closed it or exited, so it outlasts a suspension and never goes stale.
 */
export async function lockStateDirectory(stateDir: string): Promise<FileHandle> {
  await mkdir(stateDir, { recursive: true, mode: 0o700 });
  const path = join(stateDir, LOCK_FILE);
  const file = await open(path, "a");
  const deadline = Date.now() + LOCK_TIMEOUT_MS;
  while (!tryLock(file.fd)) {
    if (Date.now() > deadline) {
      await file.close();
      throw new LaunchError(
        `Cannot use the state directory ${stateDir}: another Sluice is using it. It may be suspended, or a workerd whose ` +
          `launcher was killed; \`lsof ${path}\` lists the processes.`,
      );
    }
    await sleep(RETRY_INTERVAL_MS);
  }
  return file;
}
