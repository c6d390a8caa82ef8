// `#worker-loader` in a checkout. Bundles the sources at each start, so that the Worker is never stale.
import { join } from "node:path";
import { bundleWorker, type WorkerBundle } from "./bundle.ts";
import { PACKAGE_ROOT } from "./package-root.ts";

export { stop as stopBundler } from "esbuild";

export function loadWorker(): Promise<WorkerBundle> {
  return bundleWorker(join(PACKAGE_ROOT, "src/index.ts"));
}
