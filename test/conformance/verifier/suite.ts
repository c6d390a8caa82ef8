/** Moonshot's Kimi-Vendor-Verifier against the gateway on workerd, with a strict K3 version on a simulated cluster. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { getFamily } from "../../../src/families/registry.ts";
import { startGateway } from "../../../src/self-host/gateway.ts";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { type Environment, runCommand, runDriver } from "../python.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { startRandomModel } from "./model.ts";

const DIRECTORY_ENV = "KIMI_VENDOR_VERIFIER";
const FAMILY = "kimi-k3";
const DRIVER = new URL("driver.py", import.meta.url);
/** As in the verifier's own lock file. */
const ENVIRONMENT: Environment = {
  name: "verifier",
  packages: ["httpx==0.28.1", "jsonschema==4.25.1", "openai==2.14.0", "pytest==9.1.1", "pytest-rerunfailures==16.4"],
};

interface TestResult {
  test: string;
  passed: boolean;
  message: string;
}

interface Group {
  name: string;
  file: string;
  /** Message patterns of failures that the simulated model causes, each with its reason. */
  knownFailures: [RegExp, string][];
}

const GROUPS: Group[] = [
  { name: "parameters", file: "tests/params/test_params.py", knownFailures: [] },
  {
    name: "tool choice",
    file: "tests/k3_features/test_tool_choice.py",
    knownFailures: [
      [/'auto' should not emit tool_calls/, "The simulated model cannot follow an instruction to call no tool."],
    ],
  },
  {
    name: "response format",
    file: "tests/k3_features/test_response_format.py",
    knownFailures: [
      [/expected key 'city' in/, "The simulated model cannot read which key the prompt asks for."],
      [/prompt_tokens=\d+, expected=/, "The simulator's token counts are not K3's."],
    ],
  },
  { name: "tool schemas", file: "tests/tool_call_json_schema/test_tool_call_json_schema.py", knownFailures: [] },
];

function buildRow(
  { name, file, knownFailures: excuses }: Group,
  reference: string,
  allResults: TestResult[],
): ResultRow {
  const results = allResults.filter(({ test }) => test.startsWith(file));
  const failures = results.filter(({ passed }) => !passed);
  for (const { test, message } of failures) console.error(`${test}: ${message.split("\n")[0]}`);
  const reasons = new Set(failures.map(({ message }) => excuses.find(([pattern]) => pattern.test(message))?.[1]));
  return {
    check: `${name} (simulated model)`,
    reference,
    passed: results.length - failures.length,
    total: results.length,
    note: reasons.size > 0 && !reasons.has(undefined) ? [...reasons].join(" ") : undefined,
  };
}

/** Appends a cleanup function to `cleanups` for each resource that it starts. */
async function runVerifier(directory: string, cleanups: (() => unknown)[]): Promise<TestResult[]> {
  const stateDir = await mkdtemp(join(tmpdir(), "sluice-verifier-"));
  cleanups.push(() => rm(stateDir, { recursive: true }));
  const model = await startRandomModel(getFamily(FAMILY));
  cleanups.push(() => model.stop());
  const cluster = await startSimulator({ family: FAMILY });
  cleanups.push(() => cluster.close());
  const unconstrained = cluster.script;
  cluster.script = (call) => {
    const grammar = call.sampling.structural_tag;
    return grammar ? model.decode(grammar) : unconstrained(call);
  };

  const { key, hash } = createKey();
  const config = {
    clusters: { simulated: { url: cluster.url, region: "eu" } },
    models: { k3: { stable: "a", versions: { a: { family: FAMILY, clusters: ["simulated"], strict: true } } } },
    tenants: { verifier: { keyHashes: [hash] } },
  };
  const gateway = await startGateway({ config, host: "127.0.0.1", port: 0, stateDir, env: {}, log: () => {} });
  cleanups.push(() => gateway.stop());

  const options = [`--base-url=${gateway.url}/v1`, `--api-key=${key}`, "--smoke-model=k3", "--think-mode=kimi"];
  const report = `--tool-json-report=${join(stateDir, "report.json")}`;
  const driverRequest = { directory, arguments: [...GROUPS.map(({ file }) => file), ...options, report] };
  return (await runDriver<TestResult[]>(ENVIRONMENT, DRIVER, [driverRequest])).flat();
}

export const suite: Suite = {
  async run() {
    const directory = process.env[DIRECTORY_ENV];
    if (!directory) {
      const note = `Not run. Set ${DIRECTORY_ENV} to a clone of github.com/MoonshotAI/Kimi-Vendor-Verifier.`;
      return [{ check: "the verifier runs", reference: "Kimi-Vendor-Verifier", passed: 0, total: 1, note }];
    }
    const commit = (await runCommand("git", ["-C", directory, "rev-parse", "--short", "HEAD"])).trim();
    const cleanups: (() => unknown)[] = [];
    try {
      const results = await runVerifier(resolve(directory), cleanups);
      return GROUPS.map((group) => buildRow(group, `Kimi-Vendor-Verifier ${commit}`, results));
    } finally {
      for (const cleanup of cleanups.reverse()) await cleanup();
    }
  },
};
