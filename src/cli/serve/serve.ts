import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stopBundler } from "#worker-loader";
import { startGateway } from "../../self-host/gateway.ts";
import { isRequestLine } from "../../telemetry/log-line.ts";
import { readConfigFile } from "../config/config-file.ts";
import { CommandError } from "../errors.ts";
import { manifest } from "../manifest.ts";
import { DEFAULT_CONFIG_FILE } from "../options.ts";
import { createCanaryDemoSetup } from "./canary-demo.ts";
import { createClusterSetup, createDemoSetup, type QuickstartInfo, type ServeSetup } from "./setups.ts";

export interface ServeOptions {
  config?: string;
  cluster?: string;
  family?: string;
  template?: string;
  demo?: "canary" | true;
  host: string;
  port: number;
  state?: string;
}

const DEFAULT_STATE_DIRECTORY = ".sluice";
/** npm forwards the SIGINT that the terminal also sends to this process, so a repeat within this window is ignored. */
const DUPLICATE_SIGINT_WINDOW_MS = 1000;

/** Serves until a stop signal arrives, then drains in-flight requests. */
export async function runServe(flags: ServeOptions): Promise<void> {
  const options = { ...flags, config: flags.config ?? findDefaultConfigFile(flags) };
  const setup = await createSetup(options);
  // A generated config gets a temporary directory, so that it cannot replace the config stored by a real run.
  const persistentStateDir = options.state ?? (options.config && DEFAULT_STATE_DIRECTORY);
  const stateDir = persistentStateDir ?? (await mkdtemp(join(tmpdir(), "sluice-state-")));
  try {
    const { host, port } = options;
    const { config, quickstart, runScenario } = setup;
    const env = { ...process.env, ...setup.env };
    // Omit the request log during a scenario, where it would bury the scenario's output.
    const log = runScenario && ((line: string): void => void (isRequestLine(line) || console.error(line)));
    const stopController = new AbortController();
    const gateway = await startGateway({ config, host, port, stateDir, env, log });
    void waitForStopSignal().then(() => {
      console.error("Stopping after in-flight requests finish. Press Ctrl-C to stop immediately.");
      stopController.abort();
      return gateway.stop();
    });
    await stopBundler();

    console.log(`Sluice is listening on ${gateway.url}`);
    if (quickstart) console.log(formatQuickstart(gateway.url, quickstart, formatAdminInfo(gateway.url, setup)));
    else if (options.config) console.log(`\n  Config    ${options.config}\n${formatAdminInfo(gateway.url, setup)}\n`);
    await runScenario?.(gateway.url, stopController.signal).finally(
      () => stopController.signal.aborted || gateway.stop(),
    );
    const exitStatus = await gateway.ended;
    const failure = gateway.getFailure();
    if (failure) throw failure;
    if (exitStatus !== 0) throw new CommandError(`workerd ended unexpectedly (${exitStatus}).`);
  } finally {
    await setup.stop?.();
    if (!persistentStateDir) await rm(stateDir, { recursive: true });
  }
}

/** In Sluice's own checkout, `npm start` is always the demo. */
function findDefaultConfigFile({ cluster, family, template, demo }: ServeOptions): string | undefined {
  const { npm_lifecycle_event: script, npm_package_name: project } = process.env;
  if (cluster || family || template || demo || (script === "start" && project === manifest.name)) return undefined;
  return existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined;
}

async function createSetup({ config, cluster, family, template, demo }: ServeOptions): Promise<ServeSetup> {
  if (demo) return demo === "canary" ? createCanaryDemoSetup() : createDemoSetup(process.env);
  if (config) return { config: await readConfigFile(config) };
  if (cluster && family) return createClusterSetup(cluster, family, template, process.env);
  if (cluster || family) throw new CommandError("--cluster and --family must be used together.");
  if (template) throw new CommandError("--template requires --cluster and --family.");
  return createDemoSetup(process.env);
}

function waitForStopSignal(): Promise<void> {
  return new Promise((resolve) => {
    const onSignal = (): void => {
      resolve();
      setTimeout(() => process.off("SIGINT", onSignal), DUPLICATE_SIGINT_WINDOW_MS).unref();
    };
    process.on("SIGTERM", onSignal).on("SIGINT", onSignal).on("SIGHUP", onSignal);
  });
}

/** Includes the admin key only if it was generated for this run. */
function formatAdminInfo(url: string, { env }: ServeSetup): string {
  const line = `  Console   ${url}/console`;
  if (env?.SLUICE_ADMIN_KEY) return `${line}\n  Admin key ${env.SLUICE_ADMIN_KEY} (for this run only)`;
  return process.env.SLUICE_ADMIN_KEY
    ? line
    : "  Console   disabled, as is the admin API, until SLUICE_ADMIN_KEY is set";
}

function formatQuickstart(url: string, { description, key, models }: QuickstartInfo, adminInfo: string): string {
  const body = { model: models[0], messages: [{ role: "user", content: "Hello!" }] };
  return `
${description}

  Base URL  ${url}/v1
  API key   ${key} (for this run only)
  Models    ${models.join(", ")}
${adminInfo}

curl ${url}/v1/chat/completions \\
  -H 'Authorization: Bearer ${key}' \\
  -H 'Content-Type: application/json' \\
  -d '${JSON.stringify(body)}'
`;
}
