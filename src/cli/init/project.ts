// Generates the files of a deployable Worker project.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { parse, stringify } from "smol-toml";
import { create as createTarball } from "tar";
import { IS_CHECKOUT, PACKAGE_ROOT } from "../../self-host/package-root.ts";
import { manifest } from "../manifest.ts";

interface Installation {
  files: string[];
  /** Shell commands that install the project's dependencies. */
  commands: string[];
}

export const WORKER_FILE = "worker.js";
export const WORKER_SOURCE = `// The gateway is a Hono app. Its Durable Object classes must be exported with it.
export * from "${manifest.name}";
export { default } from "${manifest.name}";
`;

const TARBALL_PATH = `vendor/${manifest.name}-${manifest.version}.tgz`;
const { wrangler } = manifest.devDependencies;

/** Returns this package's wrangler.toml without the `build` step, because the package ships the console prebuilt. */
export async function buildWranglerConfig(): Promise<string> {
  const { build: _, ...settings } = parse(await readFile(join(PACKAGE_ROOT, "wrangler.toml"), "utf8"));
  return `# For a custom domain:
# routes = [{ pattern = "api.example.com", custom_domain = true }]

${stringify({ ...settings, main: WORKER_FILE }).trim()}
`;
}

/** Makes the project depend on a tarball of the running package. An existing package.json is not modified. */
export async function addPackage(directory: string): Promise<Installation> {
  const path = join(directory, "package.json");
  const existing = existsSync(path) ? await readFile(path, "utf8") : undefined;
  const isDependencyMissing = (name: string): boolean => !existing?.includes(`"${name}":`);
  const toolCommands = isDependencyMissing("wrangler") ? [`npm install --save-dev wrangler@${wrangler}`] : [];
  if (!isDependencyMissing(manifest.name)) return { files: [], commands: toolCommands };

  await copyPackage(directory);
  if (existing !== undefined)
    return { files: [TARBALL_PATH], commands: [`npm install ./${TARBALL_PATH}`, ...toolCommands] };
  const project = {
    private: true,
    type: "module",
    scripts: { start: "exec sluice serve", deploy: "wrangler deploy" },
    dependencies: { [manifest.name]: `file:${TARBALL_PATH}` },
    devDependencies: { wrangler },
    allowScripts: manifest.allowScripts,
  };
  await writeFile(path, `${JSON.stringify(project, null, 2)}\n`);
  return { files: ["package.json", TARBALL_PATH], commands: ["npm install"] };
}

async function copyPackage(directory: string): Promise<void> {
  if (IS_CHECKOUT) await promisify(execFile)(process.execPath, ["scripts/prepare.js"], { cwd: PACKAGE_ROOT });
  const file = join(directory, TARBALL_PATH);
  await mkdir(dirname(file), { recursive: true });
  const contents = ["package.json", "LICENSE", ...manifest.files];
  await createTarball({ file, cwd: PACKAGE_ROOT, prefix: "package", gzip: true, portable: true }, contents);

  // This symlink lets wrangler and editors resolve the package until `npm install` replaces it.
  const link = join(directory, "node_modules", manifest.name);
  await mkdir(dirname(link), { recursive: true });
  if (!existsSync(link)) await symlink(PACKAGE_ROOT, link, "junction");
}
