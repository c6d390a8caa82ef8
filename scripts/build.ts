// Builds dist, which the package ships. Dependencies stay external, except in the console and the prebuilt Worker.
import { execFileSync } from "node:child_process";
import { cp, rm, writeFile } from "node:fs/promises";
import { type BuildOptions, build } from "esbuild";
import { consolePlugin } from "../src/self-host/console-module.ts";
import { PREBUILT_WORKER_PATH } from "../src/self-host/prebuilt-worker.ts";
import { loadWorker } from "../src/self-host/source-worker.ts";

/** The console contains these packages, which are not installed with it, so dist includes their licenses. */
const CONSOLE_PACKAGES = ["preact", "uplot"];

const sharedOptions: BuildOptions = {
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "neutral",
  target: "es2023",
  // Resolves `#worker-loader` to the prebuilt Worker: see `imports` in package.json.
  conditions: ["sluice-prebuilt"],
  logLevel: "warning",
};

await rm("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...sharedOptions,
    entryPoints: ["src/index.ts", "src/library.ts"],
    outdir: "dist",
    plugins: [consolePlugin],
  }),
  // Split into chunks, so that each command loads only its own code.
  build({ ...sharedOptions, entryPoints: ["src/cli/main.ts"], outdir: "dist/cli", splitting: true }),
]);
await writeFile(PREBUILT_WORKER_PATH, JSON.stringify(await loadWorker()));
for (const name of CONSOLE_PACKAGES) await cp(`node_modules/${name}/LICENSE`, `dist/licenses/${name}.txt`);
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"], { stdio: "inherit" });
