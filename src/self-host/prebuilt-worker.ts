// `#worker-loader` in the package, which has no bundler. scripts/build.ts selects it and writes the bundle.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { WorkerBundle } from "./bundle.ts";
import { PACKAGE_ROOT } from "./package-root.ts";

export const PREBUILT_WORKER_PATH = join(PACKAGE_ROOT, "dist/worker.json");

export async function loadWorker(): Promise<WorkerBundle> {
  return JSON.parse(await readFile(PREBUILT_WORKER_PATH, "utf8"));
}

/** Does nothing, because this loader starts no bundler process. */
export async function stopBundler(): Promise<void> {}
