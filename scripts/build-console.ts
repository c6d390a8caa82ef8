// Writes the `#console` module to its path in package.json. Wrangler runs this, because its bundler has no plugins.
import { mkdir, rename, writeFile } from "node:fs/promises";
import { buildConsoleModule } from "../src/self-host/console-module.ts";

// Rename atomically, so that a concurrent wrangler process never reads a partial file.
const temporaryPath = `.cache/console.${process.pid}.js`;
await mkdir(".cache", { recursive: true });
await writeFile(temporaryPath, await buildConsoleModule());
await rename(temporaryPath, ".cache/console.js");
