// npm runs this before it packs the package or installs it from git, on whichever Node the user has.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

const { npm_command: command = "", npm_config_global: isGlobal, INIT_CWD: initialDirectory } = process.env;
// npm also runs this after installing a checkout's own dependencies, and a checkout needs no build.
const isOwnInstall = ["install", "ci"].includes(command) && initialDirectory === process.cwd() && isGlobal !== "true";

/** @param {string[]} args */
function runNode(...args) {
  // `npm pack` reserves stdout for the tarball's name.
  execFileSync(process.execPath, args, { stdio: ["ignore", process.stderr, process.stderr] });
}

if (!isOwnInstall) {
  if (!existsSync("node_modules/typescript")) runNode("scripts/install.js", "--build");
  runNode("--import", "tsx", "scripts/build.ts");
}
