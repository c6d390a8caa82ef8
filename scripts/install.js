// Syncs node_modules with the lock file. `--build` and `--tools` add the development dependencies.
// The default level has only those that the workspace in start-dependencies/ lists.
// It runs before anything is installed, so it is plain JavaScript with no packages.
import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { withLock } from "./lock.js";

const STAMP_PATH = "node_modules/.sluice-installed";
const lockHash = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");
// Each level includes the previous levels.
const LEVELS = ["runtime", "build", "tools"];
const level = LEVELS.find((name) => process.argv.includes(`--${name}`)) ?? "runtime";
// A parent npm process passes its flags down through the environment, so override them.
const LOCAL_INSTALL_FLAGS = "--global=false --dry-run=false";

function isInstalled() {
  const stamp = existsSync(STAMP_PATH) && readFileSync(STAMP_PATH, "utf8");
  return LEVELS.slice(LEVELS.indexOf(level)).some((sufficientLevel) => stamp === `${lockHash} ${sufficientLevel}`);
}

function installDependencies() {
  // Keep installed dev dependencies. Only `--tools` stamps them as usable: on an older Node, npm skips native packages.
  const dev = level !== "runtime" || existsSync("node_modules/vitest") ? "--include=dev" : "--omit=dev";
  console.error("Installing dependencies...");
  // Not `npm ci`, which would empty node_modules under a gateway that is starting.
  execSync(
    `npm install ${dev} ${LOCAL_INSTALL_FLAGS} --include=optional --no-save --no-audit --no-fund --loglevel=error`,
    {
      stdio: ["ignore", process.stderr, process.stderr],
    },
  );
  writeFileSync(STAMP_PATH, `${lockHash} ${level}`);
}

if (!isInstalled()) await withLock("install", () => isInstalled() || installDependencies());
