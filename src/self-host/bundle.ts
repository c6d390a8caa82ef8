import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { parse } from "smol-toml";
import * as z from "zod";
import { consolePlugin } from "./console-module.ts";
import { PACKAGE_ROOT } from "./package-root.ts";

export interface WorkerBundle {
  code: string;
  compatibilityDate: string;
  compatibilityFlags: string[];
  durableObjects: { name: string; class_name: string }[];
}

const WRANGLER_TOML_PATH = join(PACKAGE_ROOT, "wrangler.toml");
const wranglerSchema = z.object({
  compatibility_date: z.string(),
  compatibility_flags: z.array(z.string()).default([]),
  durable_objects: z.object({ bindings: z.array(z.object({ name: z.string(), class_name: z.string() })) }),
});

/** Bundles the Worker at `entryPath` into one ES module, with the runtime settings from wrangler.toml. */
export async function bundleWorker(entryPath: string): Promise<WorkerBundle> {
  const wrangler = wranglerSchema.parse(parse(await readFile(WRANGLER_TOML_PATH, "utf8")));
  const { outputFiles } = await build({
    entryPoints: [entryPath],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker"],
    external: ["node:*", "cloudflare:*"],
    plugins: [consolePlugin],
    logLevel: "silent",
  });
  return {
    code: outputFiles.map((file) => file.text).join(""),
    compatibilityDate: wrangler.compatibility_date,
    compatibilityFlags: wrangler.compatibility_flags,
    durableObjects: wrangler.durable_objects.bindings,
  };
}
