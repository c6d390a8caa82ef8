/** Pinned Python environments, created on first use, and the drivers that run in them. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export const CACHE_DIRECTORY = fileURLToPath(new URL("../../.cache/conformance", import.meta.url));

export interface Environment {
  /** Its directory name in `CACHE_DIRECTORY`. */
  name: string;
  /** conda-forge packages, including Python, installed with `micromamba`. If omitted, a `python3` venv is used. */
  conda?: string[];
  /** From PyPI, with their dependencies. */
  packages?: string[];
  /** From PyPI, without their dependencies. */
  noDeps?: string[];
}

/** Returns the path of the environment's interpreter. The environment is recreated whenever its pins change. */
export async function ensureEnvironment({
  name,
  conda = [],
  packages = [],
  noDeps = [],
}: Environment): Promise<string> {
  const directory = join(CACHE_DIRECTORY, name);
  const interpreter = join(directory, "bin", "python");
  const pinsPath = join(directory, "pins.json");
  const pins = JSON.stringify({ conda, packages, noDeps });
  if (existsSync(pinsPath) && (await readFile(pinsPath, "utf8")) === pins) return interpreter;

  console.error(`Installing the Python environment "${name}"…`);
  await rm(directory, { recursive: true, force: true });
  if (conda.length > 0)
    await runCommand("micromamba", ["create", "-yq", "-p", directory, "-c", "conda-forge", ...conda]);
  else await runCommand("python3", ["-m", "venv", directory]);
  const installArgs = ["-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"];
  if (packages.length > 0) await runCommand(interpreter, [...installArgs, ...packages]);
  if (noDeps.length > 0) await runCommand(interpreter, [...installArgs, "--no-deps", ...noDeps]);
  await writeFile(pinsPath, pins);
  return interpreter;
}

/** Runs a Python driver that writes one JSON line to stdout for each JSON line on stdin. */
export async function runDriver<Output>(environment: Environment, driver: URL, requests: unknown[]): Promise<Output[]> {
  const input = requests.map((request) => `${JSON.stringify(request)}\n`).join("");
  const output = await runCommand(await ensureEnvironment(environment), ["-X", "utf8", fileURLToPath(driver)], {
    input,
  });
  const responses = output.split("\n").filter(Boolean);
  if (responses.length !== requests.length) {
    throw new Error(`${driver} returned ${responses.length} responses for ${requests.length} requests.`);
  }
  return responses.map((line) => JSON.parse(line));
}

interface CommandOptions {
  /** Written to standard input. */
  input?: string;
  /** Overrides variables of this process's environment. */
  env?: NodeJS.ProcessEnv;
}

/** Resolves with a program's standard output. */
export async function runCommand(
  command: string,
  args: string[],
  { input = "", env }: CommandOptions = {},
): Promise<string> {
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ["pipe", "pipe", "inherit"] });
  // Ignore EPIPE: a process that exits before reading stdin is reported by its exit code.
  child.stdin.on("error", () => {}).end(input);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
  if (code !== 0) throw new Error(`\`${command} ${args.join(" ")}\` exited with code ${code}.\n${output.slice(-2000)}`);
  return output;
}
