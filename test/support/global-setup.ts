// Bundles the CLI and each Worker entry point once for the whole run.
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { TestProject } from "vitest/node";
import { bundleWorker } from "../../src/self-host/bundle.ts";
import { buildCli } from "./cli/build.ts";

const ENTRY_POINTS = {
  gateway: "./worker/entry.ts",
  multiIsolate: "./isolates/worker.ts",
  emulated: "./isolates/emulated-worker.ts",
};
export type BundleName = keyof typeof ENTRY_POINTS;

declare module "vitest" {
  interface ProvidedContext {
    bundleDirectory: string;
  }
}

async function writeBundles(directory: string) {
  await buildCli(directory);
  await Promise.all(
    Object.entries(ENTRY_POINTS).map(async ([name, path]) => {
      const bundle = await bundleWorker(fileURLToPath(new URL(path, import.meta.url)));
      await writeFile(join(directory, `${name}.json`), JSON.stringify(bundle));
    }),
  );
}

export async function setup(project: TestProject) {
  await mkdir(".cache", { recursive: true });
  const directory = await mkdtemp(resolve(".cache/test-bundles-"));
  await writeBundles(directory);
  project.onTestsRerun(() => writeBundles(directory));
  project.provide("bundleDirectory", directory);
  return () => rm(directory, { recursive: true });
}
