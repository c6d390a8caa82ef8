import { execFileSync, fork, type IOType } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type BenchmarkTarget, buildAuthHeaders, HOST, type RunningGateway, type Upstream } from "./target.ts";

const VERSION = "1.15.2";
const INSTALL_DIRECTORY = join(import.meta.dirname, `../../.cache/portkey-${VERSION}`);
const MANIFEST = {
  private: true,
  dependencies: { "@portkey-ai/gateway": VERSION },
  // The versions in Portkey's lockfile. Streaming fails with later versions.
  overrides: { hono: "4.9.7", "@hono/node-server": "1.13.5" },
};

export const portkey: BenchmarkTarget = {
  id: "portkey",
  title: "Portkey on Node",
  start: (upstream) => startPortkey(buildPortkeyHeaders(upstream)),
};

/** Portkey has no server-side config: each request's headers select the upstream. */
export function buildPortkeyHeaders({ url, apiKey }: Upstream): RunningGateway["headers"] {
  return { ...buildAuthHeaders(apiKey), "x-portkey-provider": "openai", "x-portkey-custom-host": `${url}/v1` };
}

export async function startPortkey(
  headers: RunningGateway["headers"],
  stderr: IOType = "inherit",
): Promise<RunningGateway> {
  const child = fork(ensurePortkeyScript(), ["--headless"], {
    cwd: INSTALL_DIRECTORY,
    // Do not inherit the environment: Portkey reads proxy, Redis and cloud variables.
    env: { NODE_ENV: "production", TRUSTED_CUSTOM_HOSTS: HOST },
    execArgv: ["--import", import.meta.resolve("./loopback-only.ts")],
    stdio: ["ignore", "ignore", stderr, "ipc"],
  });
  const exited = once(child, "exit");
  const [address] = await Promise.race([once(child, "message"), exited]);
  if (!address?.port) throw new Error("Portkey exited before it started listening.");

  const stop = async (): Promise<void> => {
    child.kill();
    await exited;
  };
  return { url: `http://${HOST}:${address.port}`, headers, pid: child.pid, stop };
}

/** Installs Portkey if needed, and returns the path of its only script. */
export function ensurePortkeyScript(): string {
  installPortkey();
  return join(INSTALL_DIRECTORY, "node_modules/@portkey-ai/gateway/build/start-server.js");
}

function installPortkey(): void {
  // npm writes this file last.
  if (existsSync(join(INSTALL_DIRECTORY, "node_modules/.package-lock.json"))) return;
  mkdirSync(INSTALL_DIRECTORY, { recursive: true });
  writeFileSync(join(INSTALL_DIRECTORY, "package.json"), JSON.stringify(MANIFEST));
  execFileSync("npm", ["install", "--prefix", INSTALL_DIRECTORY, "--ignore-scripts", "--no-audit", "--no-fund"], {
    stdio: ["ignore", process.stderr, process.stderr],
  });
}
