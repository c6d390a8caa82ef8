import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CACHE_DIRECTORY, runCommand } from "../python.ts";

/** Installs npm packages at these versions into the cache, and returns the directory of their executables. */
export async function installAgents(dependencies: Record<string, string>): Promise<string> {
  const directory = join(CACHE_DIRECTORY, "agents");
  const pinsPath = join(directory, "pins.json");
  // Their install scripts install the platform's binary.
  const allowScripts = Object.fromEntries(Object.keys(dependencies).map((name) => [name, true]));
  const manifest = JSON.stringify({ private: true, dependencies, allowScripts });
  if (!existsSync(pinsPath) || (await readFile(pinsPath, "utf8")) !== manifest) {
    console.error("Installing the coding agents…");
    await mkdir(directory, { recursive: true });
    await writeFile(join(directory, "package.json"), manifest);
    await runCommand("npm", ["install", "--prefix", directory, "--no-audit", "--no-fund"]);
    await writeFile(pinsPath, manifest);
  }
  return join(directory, "node_modules", ".bin");
}
