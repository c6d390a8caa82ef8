import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { inject, onTestFinished, vi } from "vitest";
import { Client } from "../client.ts";
import { ADMIN_KEY } from "../stack.ts";

/** The Node that ran `npm test`. It may be older than the one that runs the tests, and the launcher must work on it. */
export const USER_NODE_PATH = process.env.npm_node_execpath ?? process.execPath;

export const LONG_TIMEOUT = { timeout: 60_000 };

/** Creates a temporary directory with `files`, and removes it when the test ends. */
export function createTempDirectory(files: Record<string, string> = {}) {
  const directory = mkdtempSync(join(tmpdir(), "sluice-test-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
  return directory;
}

interface SpawnOptions {
  env?: Record<string, string>;
  files?: Record<string, string>;
  input?: string;
}

/** Spawns `sluice serve` on a free port. */
export function spawnServe(args: string[], options?: SpawnOptions) {
  return spawnCli(["serve", "--port", "0", ...args], options);
}

/** Spawns `sluice` in a new temporary directory and process group. */
export function spawnCli(args: string[], { env, files, input }: SpawnOptions = {}) {
  const child = spawn(USER_NODE_PATH, [join(inject("bundleDirectory"), "main.js"), ...args], {
    cwd: createTempDirectory(files),
    env: { PATH: process.env.PATH, ...env },
    detached: true,
  });
  child.stdin.end(input);
  let output = "";
  let stdout = "";
  child.stdout.on("data", (data) => (stdout += data));
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data));
  const exit = once(child, "close").then(([code]) => ({ code, output }));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exit;
  });

  /** Waits until the output matches `pattern`, and returns the first capture group. */
  async function waitForOutput(pattern: RegExp) {
    await vi.waitUntil(() => pattern.test(output) || child.stderr.closed, LONG_TIMEOUT);
    const match = output.match(pattern);
    if (!match) throw new Error(`The launcher exited before its output matched ${pattern}:\n${output}`);
    return match[1] as string;
  }
  const waitForUrl = () => waitForOutput(/listening on (\S+)\n/);
  const createClient = async () => new Client(await waitForUrl(), await waitForOutput(/API key +(\S+) /));
  return { pid: child.pid as number, exit, waitForOutput, waitForUrl, createClient, getStdout: () => stdout };
}

/** Returns a function that runs a CLI command to completion, with the admin key of the gateway at `url`. */
export function createCliRunner(url: string) {
  return async (command: string | string[], { env, ...rest }: SpawnOptions = {}) => {
    const args = typeof command === "string" ? command.split(" ") : command;
    const { exit, getStdout } = spawnCli(args, {
      ...rest,
      env: { SLUICE_URL: url, SLUICE_ADMIN_KEY: ADMIN_KEY, ...env },
    });
    return { ...(await exit), stdout: getStdout(), json: () => JSON.parse(getStdout()) };
  };
}
