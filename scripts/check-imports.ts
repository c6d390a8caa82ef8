// Checks that each directory of src imports only the directories listed for it, types included.
// Biome's `noImportCycles` checks for cycles between files.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";

const MODEL_LAYER = ["core", "config", "api", "splitter", "jinja", "families", "preprocessing", "validation"];
const STATEFUL_BASE = ["core", "config", "runtime", "storage"];
const BELOW_GATEWAY = [...MODEL_LAYER, ...STATEFUL_BASE, "sglang", "routing", "telemetry", "tenants", "rollouts"];
const WORKER = [...BELOW_GATEWAY, "gateway", "control", "admin"];

/** In dependency order: a directory lists only directories above it. */
const ALLOWED_IMPORTS: Record<string, string[]> = {
  core: [],
  runtime: ["core"],
  storage: ["core"],
  config: ["core"],
  api: ["core"],
  splitter: ["core"],
  jinja: ["core/json"],
  families: ["core", "splitter", "jinja"],
  preprocessing: ["core", "config", "families"],
  validation: ["core"],
  sglang: ["core", "config", "runtime"],
  routing: ["core", "config"],
  telemetry: STATEFUL_BASE,
  tenants: STATEFUL_BASE,
  rollouts: [...STATEFUL_BASE, "telemetry"],
  gateway: BELOW_GATEWAY,
  control: BELOW_GATEWAY,
  admin: WORKER,
  console: WORKER,
  "index.ts": WORKER,
  "library.ts": MODEL_LAYER,
  simulator: BELOW_GATEWAY,
  "self-host": WORKER,
  cli: [...WORKER, "simulator", "self-host"],
};

const RELATIVE_IMPORT = /\b(?:from |import[ (])"(\.[^"]*)"/g;

/** `file` is relative to src. */
function findViolations(file: string): string[] {
  const [directory = ""] = file.split(sep);
  const allowed = ALLOWED_IMPORTS[directory];
  if (!allowed) return [`src/${file}: ${directory} has no row in scripts/check-imports.ts`];
  return [...readFileSync(join("src", file), "utf8").matchAll(RELATIVE_IMPORT)]
    .map(([, specifier = ""]) => join(dirname(file), specifier))
    .filter((target) => ![directory, ...allowed].some((prefix) => target.startsWith(join(prefix, sep))))
    .map((target) => `src/${file}: ${directory} may not import ${join("src", target)}`);
}

const files = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((file) => /\.tsx?$/.test(file));
const violations = files.flatMap(findViolations);
console.log(violations.join("\n") || `The imports of ${files.length} files are all allowed.`);
process.exitCode = violations.length > 0 ? 1 : 0;
