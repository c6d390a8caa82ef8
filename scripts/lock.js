import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * Runs `task` while holding the lock `name`, which is shared by all processes in this checkout.
 * @param {string} name
 * @param {() => unknown} task
 */
export async function withLock(name, task) {
  const path = `.cache/${name}.lock`;
  mkdirSync(".cache", { recursive: true });
  while (!tryAcquireLock(path)) await sleep(200);
  try {
    task();
  } finally {
    rmSync(path);
  }
}

/** @param {string} path */
function tryAcquireLock(path) {
  try {
    writeFileSync(path, String(process.pid), { flag: "wx" });
    return true;
  } catch (error) {
    if (getErrorCode(error) !== "EEXIST") throw error;
    if (isLockStale(path)) rmSync(path, { force: true });
    return false;
  }
}

/** @param {string} path */
function isLockStale(path) {
  try {
    const ownerPid = Number(readFileSync(path, "utf8"));
    process.kill(ownerPid, 0);
    // A restarted container reuses process ids, so a lock with this process's id is from an earlier run.
    return ownerPid === process.pid;
  } catch (error) {
    return getErrorCode(error) === "ESRCH";
  }
}

/** @param {unknown} error */
function getErrorCode(error) {
  return /** @type {NodeJS.ErrnoException} */ (error).code;
}
