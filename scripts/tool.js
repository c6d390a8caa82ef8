// Runs a development tool, as in `node scripts/tool.js vitest run`, after installing it and a supported Node version.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { withLock } from "./lock.js";

const LOCAL_NODE_DIRECTORY = resolve(".cache/node");
const LOCAL_NODE_STAMP_PATH = resolve(LOCAL_NODE_DIRECTORY, "complete");
const TELEMETRY_OPT_OUTS = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};

/** Returns the directory of a Node binary that the tools support, and installs one if needed. */
async function ensureNodeDirectory() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major >= 24 || (major === 22 && minor >= 19)) return dirname(process.execPath);
  await withLock("node", () => existsSync(LOCAL_NODE_STAMP_PATH) || installNode());
  return resolve(LOCAL_NODE_DIRECTORY, "bin");
}

function installNode() {
  console.error(`The development tools need Node 22.19 or 24 and later, and this is ${process.version}.`);
  rmSync(LOCAL_NODE_DIRECTORY, { recursive: true, force: true });
  const args = ["create", "-qy", "-p", LOCAL_NODE_DIRECTORY, "--override-channels", "-c", "conda-forge", "nodejs=24"];
  const { status } = spawnSync("micromamba", args, { stdio: ["ignore", process.stderr, process.stderr] });
  if (status !== 0) {
    console.error("Install Node 24 from https://nodejs.org, or micromamba, with which this script fetches it.");
    process.exit(1);
  }
  writeFileSync(LOCAL_NODE_STAMP_PATH, "");
  console.error(`Using Node 24 from conda-forge, in ${LOCAL_NODE_DIRECTORY}.`);
}

/**
 * Exits this process with the command's exit code if the command fails.
 * @param {string[]} commandLine
 */
async function runCommand([command = "", ...args]) {
  const child = spawn(command, args, { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, "exit");
  if (code !== 0) process.exit(code ?? 1);
}

const path = [await ensureNodeDirectory(), resolve("node_modules/.bin"), process.env.PATH].join(delimiter);
Object.assign(process.env, TELEMETRY_OPT_OUTS, { PATH: path });
await runCommand(["node", "scripts/install.js", "--tools"]);
await runCommand(process.argv.slice(2));
