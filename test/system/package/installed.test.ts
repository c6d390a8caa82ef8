// Packs a copy of the checkout, installs the tarball elsewhere, and uses it as an operator and a developer would.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { startFakeCluster } from "../../support/cli/fake-cluster.ts";
import { USER_NODE_PATH } from "../../support/cli/launcher.ts";

const NODE_PATHS = [...new Set([USER_NODE_PATH, process.execPath])];
const INSTALL_ARGS = ["install", "--prefer-offline", "--no-audit", "--no-fund"];

const root = mkdtempSync(join(tmpdir(), "sluice-package-"));
const consumer = join(root, "consumer");
const installed = join(consumer, "node_modules/sluice-gateway");
const getCliPath = (directory: string) => join(directory, "node_modules/.bin/sluice");

async function runCommand(cwd: string, command: string, ...args: string[]) {
  const env = { ...process.env, PATH: [dirname(USER_NODE_PATH), process.env.PATH].join(delimiter) };
  const done = promisify(execFile)(command, args, { cwd, env });
  return (await done.catch((error) => Promise.reject(new Error(error.message + error.stdout)))).stdout;
}

const runNodeTool = (cwd: string, path: string, ...args: string[]) =>
  runCommand(cwd, process.execPath, resolve("node_modules", path), ...args);

async function startServe(node: string, cwd: string) {
  const child = spawn(node, [getCliPath(cwd), "serve", "--port", "0"], { cwd, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const stop = async () => {
    child.kill();
    await closed;
  };
  onTestFinished(stop);
  for await (const line of createInterface({ input: child.stdout })) {
    const url = /listening on (\S+)/.exec(line)?.[1];
    child.stdout.resume();
    if (url) return { url, stop };
  }
  throw new Error("`sluice serve` exited before it printed its URL.");
}

/** Runs the installed `sluice init` on a simulated cluster, and returns the tenant's key. */
async function initProject(directory: string) {
  const { url } = await startFakeCluster();
  const args = ["init", directory, "--cluster", url, "--family", "deepseek-v4", "--json"];
  return JSON.parse(await runCommand(root, getCliPath(consumer), ...args)).tenant.key;
}

async function expectGatewayToServe(node: string, directory: string, key: string) {
  const { url, stop } = await startServe(node, directory);
  const response = await fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify({
      model: "deepseek-v4",
      messages: [{ role: "user", content: "Count." }],
      reasoning_effort: "none",
    }),
  });
  expect(await response.json()).toMatchObject({ choices: [{ message: { content: "one two three" } }] });
  const fetchText = async (path: string) => (await fetch(url + path)).text();
  expect(await fetchText("/console")).toContain("<script");
  // uplot's class names show that the console's libraries are bundled.
  expect(await fetchText("/console/main.js")).toContain("u-legend");
  expect(await fetchText("/console/style.css")).toContain(".u-legend");
  await stop();
}

beforeAll(async () => {
  const checkout = join(root, "checkout");
  const files = readdirSync(".", { withFileTypes: true }).filter((entry) => entry.isFile());
  for (const name of ["src", "scripts", ...files.map(({ name }) => name)])
    cpSync(name, join(checkout, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(checkout, "node_modules"));
  const tarball = (await runCommand(checkout, "npm", "pack", "--silent")).trim();
  mkdirSync(consumer);
  writeFileSync(join(consumer, "package.json"), '{ "type": "module" }');
  await runCommand(consumer, "npm", ...INSTALL_ARGS, join(checkout, tarball));
  rmSync(checkout, { recursive: true });
}, 180_000);

afterAll(() => rmSync(root, { recursive: true }));

it("ships the build output, and no sources", () => {
  expect(readdirSync(installed)).toEqual(expect.arrayContaining(["dist", "sluice.schema.json", "LICENSE"]));
  expect(readdirSync(installed)).not.toContain("src");
});

it("installs no bundler, TypeScript loader or console library", () => {
  const { packages } = JSON.parse(readFileSync(join(consumer, "package-lock.json"), "utf8"));
  const packageNames = Object.keys(packages).map((path) => path.split("node_modules/").at(-1));
  expect(packageNames).toContain("workerd");
  for (const name of ["esbuild", "tsx", "preact", "uplot"]) expect(packageNames).not.toContain(name);
});

it("declares exactly the dependencies that it imports", async () => {
  const { metafile } = await build({
    absWorkingDir: installed,
    entryPoints: ["dist/**/*.js"],
    outdir: "unused",
    bundle: true,
    packages: "external",
    format: "esm",
    write: false,
    metafile: true,
  });
  const importedNames = Object.values(metafile.outputs)
    .flatMap(({ imports }) => imports.filter(({ path }) => !path.includes(":")))
    .map(({ path }) => /^(?:@[^/]+\/)?[^/]+/.exec(path)?.[0]);
  // workerd is loaded with `createRequire`, which esbuild does not follow.
  expect(new Set([...importedNames, "workerd"])).toEqual(new Set(Object.keys(manifest.dependencies)));
});

it("serves a request and the console with only its own dependencies", { timeout: 60_000 }, async () => {
  await expectGatewayToServe(USER_NODE_PATH, consumer, await initProject(consumer));
});

it("writes a project directory that wrangler accepts, and that serves once installed", {
  timeout: 180_000,
}, async () => {
  const project = join(root, "project");
  const key = await initProject(project);
  const dryRun = () => runNodeTool(project, "wrangler/bin/wrangler.js", "deploy", "--dry-run");
  expect(await dryRun()).toContain("env.LEDGERS (Ledger)");

  await runCommand(project, "npm", ...INSTALL_ARGS, "--omit=dev");
  expect(lstatSync(join(project, "node_modules/sluice-gateway")).isSymbolicLink()).toBe(false);
  expect(await dryRun()).toContain("env.LEDGERS (Ledger)");

  for (const node of NODE_PATHS) await expectGatewayToServe(node, project, key);
});

it("exports a library that type-checks and runs without runtime-specific modules", async () => {
  const source = `import { createModel, type Event } from "sluice-gateway/models";
    const generation = createModel({ family: "deepseek-v4" }).prepare({ messages: [{ role: "user", content: "Hi" }], reasoning_effort: "high" });
    const events: Event[] = generation.split("Hm.</think>Hello.");
    // @ts-expect-error
    export const wrong: number = generation.prompt;
    console.log(JSON.stringify(events));`;
  writeFileSync(join(consumer, "library.ts"), source);
  await runNodeTool(consumer, "typescript/bin/tsc", "--strict", "--module", "nodenext", "library.ts");
  expect(JSON.parse(await runCommand(consumer, USER_NODE_PATH, "library.js"))).toEqual([
    { type: "reasoning", text: "Hm." },
    { type: "content", text: "Hello." },
    { type: "finish", reason: "stop" },
  ]);

  // A browser has neither `node:` nor `cloudflare:` modules, so an import of one would fail this.
  const entryPoints = [join(consumer, "library.js")];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, platform: "browser" });
  expect(outputFiles[0]?.text).not.toMatch(/\bBuffer\.|\bprocess\.env/);
});

it("exports a typed Hono app with its Durable Objects", async () => {
  const source = `import gateway, { type Ledger } from "sluice-gateway";
    export const ledger: keyof Ledger = "alarm";
    // @ts-expect-error
    gateway.nothing();
    gateway.get("/hello", (c) => c.text("Hello."));`;
  writeFileSync(join(consumer, "app.ts"), source);
  const types = resolve("node_modules/@cloudflare/workers-types/index.d.ts");
  const flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext", "--lib", "es2024"];
  expect(await runNodeTool(consumer, "typescript/bin/tsc", ...flags, types, "app.ts")).toBe("");
});
