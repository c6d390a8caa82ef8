// The README's commands, run as they are written. Only addresses and the install step are replaced.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { startFakeCluster } from "../../support/cli/fake-cluster.ts";
import { createTempDirectory } from "../../support/cli/launcher.ts";
import { getCodeBlocks } from "./pages.ts";

const [demo, setUp, operate, deploy, ...untestedBlocks] = getCodeBlocks("README.md", "sh");
const INSTALL = new RegExp(`^npm init -y && npm install \\S+/${manifest.name}-${manifest.version}\\.tgz$`, "m");
const LONG_TIMEOUT = { timeout: 120_000 };

/** Runs `script` in bash, which exits at the first command that fails. */
function runShell(script: string, cwd: string, env = {}) {
  const { PATH, HOME } = process.env;
  const shell = spawn("bash", ["-euc", script], {
    cwd,
    // Offline, npx can run only what the directory has installed.
    env: { PATH, HOME, npm_config_offline: "true", ...env },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let output = "";
  let hasEnded = false;
  for (const stream of [shell.stdout, shell.stderr]) stream.on("data", (data) => (output += data));
  const closed = once(shell, "close").finally(() => (hasEnded = true));
  onTestFinished(async () => {
    if (!hasEnded) process.kill(-(shell.pid as number), "SIGTERM");
    await closed;
  });
  return {
    async waitForOutput(pattern: RegExp) {
      await vi.waitUntil(() => hasEnded || pattern.test(output), LONG_TIMEOUT);
      expect(output).toMatch(pattern);
      return output.match(pattern)?.[1] as string;
    },
    async waitForSuccess() {
      expect((await closed)[0], output).toBe(0);
      return output;
    },
  };
}

/** Creates the layout of `npm install`, with the executable linked to this checkout. */
function createProjectDirectory() {
  const directory = createTempDirectory();
  mkdirSync(join(directory, "node_modules/.bin"), { recursive: true });
  symlinkSync(resolve(manifest.bin.sluice), join(directory, "node_modules/.bin/sluice"));
  writeFileSync(
    join(directory, "package.json"),
    JSON.stringify({ dependencies: { [manifest.name]: manifest.version } }),
  );
  return directory;
}

it("has no shell blocks that these tests do not run", () => {
  expect(untestedBlocks).toEqual([]);
});

it("starts a demo, whose printed curl gets a response", LONG_TIMEOUT, async () => {
  const curl = await runShell(`${demo} -- --port 0`, ".").waitForOutput(/^(curl .*\}')$/ms);
  expect(await runShell(curl, ".").waitForSuccess()).toContain('"object":"chat.completion"');
});

it("goes from an empty directory to a tenant's response and a canary", LONG_TIMEOUT, async () => {
  const [stable, next] = await Promise.all(
    ["deepseek-v4", "deepseek-v4.1"].map((family) => startFakeCluster({ family })),
  );
  const directory = createProjectDirectory();
  expect(setUp).toMatch(INSTALL);
  const start = setUp
    .replace(INSTALL, "")
    .replace("https://gpu-1.example.com", stable.url)
    .replace("https://gpu-2.example.com", next.url);
  const url = await runShell(`${start} --port 0`, directory).waitForOutput(/listening on (\S+)\n/);

  const output = await runShell(operate.replace("http://127.0.0.1:8787", url), directory, {
    SLUICE_URL: url,
  }).waitForSuccess();
  expect(output).toContain('"object":"chat.completion"');
  expect(output).toMatch(/running/);
  expect(output).toMatch(/\b5%/);

  const [, promote] = readFileSync("README.md", "utf8").match(/`(npx sluice rollout promote .*?)`/) ?? [];
  expect(await runShell(promote, directory, { SLUICE_URL: url }).waitForSuccess()).toMatch(/promoted/);

  // wrangler's lines need a Cloudflare account, so the gateway above replaces the deployed one.
  const apply = deploy.replace(/^np[mx] .*wrangler.*\n/gm, "").replace(/https:\S+workers\.dev/, url);
  expect(await runShell(apply, directory).waitForSuccess()).toMatch(/no change|nothing/i);
});
