import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { loadWorker } from "#worker-loader";
import { listSecretReferences } from "../config/check.ts";
import type { ConfigInput } from "../config/schema.ts";
import { isRequestLine } from "../telemetry/log-line.ts";
import { parseJournal } from "../tenants/journal-format.ts";
import type { WorkerBundle } from "./bundle.ts";
import { LaunchError } from "./launch-error.ts";
import { LauncherClient } from "./launcher-client.ts";
import { openStateDirectory, type StateDirectory } from "./state/directory.ts";
import { StateMonitor } from "./state/monitor.ts";
import { startWorkerd, type Workerd, type WorkerdOptions } from "./workerd.ts";

export interface GatewayOptions extends Pick<WorkerdOptions, "host" | "port" | "log"> {
  config: ConfigInput;
  stateDir: string;
  /** The source of the admin key and of the secrets that `config` references. No other variable reaches the Worker. */
  env: Record<string, string | undefined>;
  /** The Worker to run. By default, a checkout bundles its sources and the package reads its prebuilt bundle. */
  bundle?: WorkerBundle;
}

export interface Gateway extends Workerd {
  /** After `ended` resolves, returns the error if the state was damaged or usage could not be saved. */
  getFailure(): LaunchError | undefined;
}

/** Runs the Worker on workerd and applies `options.config`. `stop` saves all usage before workerd exits. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { config, stateDir, env, host, port, log = printLine } = options;
  const launchKey = randomUUID();
  const secrets = { ...collectSecrets(config, env), SLUICE_LAUNCH_KEY: launchKey };
  const bundle = options.bundle ?? (await loadWorker());
  const state = await openStateDirectory(stateDir);
  const descriptors = { stdout: state.journal.log.fd, lock: state.lock.fd };
  const workerd = await startWorkerd({
    host,
    port,
    log,
    bundle,
    secrets,
    descriptors,
    stateDir: resolve(stateDir),
  }).catch(async (error: unknown) => {
    await state.close();
    throw error;
  });
  const client = new LauncherClient(workerd.url, launchKey);
  const run = client.openRequest<{ saved: boolean }>("run");
  try {
    await replayJournal(state, client).catch(rethrowWith(`The usage journal in ${stateDir} could not be replayed`));
    await client
      .post("start", config)
      .catch(rethrowWith(`The config could not be applied to the state in ${stateDir}`));
  } catch (error) {
    await run.finish().catch(() => {});
    await workerd.stop();
    await state.close();
    throw error;
  }
  return superviseGateway(workerd, state, new StateMonitor(state, client, log), async () => (await run.finish()).saved);
}

async function replayJournal({ journal }: StateDirectory, client: LauncherClient): Promise<void> {
  await client.post("journal/open", parseJournal(await journal.readEntries()));
  await journal.writeCheckpoint("");
}

/** `drain` waits for in-flight requests, and resolves to whether the ledgers have recorded all usage. */
function superviseGateway(
  workerd: Workerd,
  state: StateDirectory,
  monitor: StateMonitor,
  drain: () => Promise<boolean>,
): Gateway {
  let failure: LaunchError | undefined;
  const monitoring = new AbortController();
  const monitorEnded = monitor.run(monitoring.signal).catch((error: Error) => {
    failure = new LaunchError(error.message);
    // A clean exit would write to the damaged file, and could hide the damage from the next start.
    workerd.kill();
  });
  const stopMonitor = (): Promise<void> => {
    monitoring.abort();
    return monitorEnded;
  };
  const ended = workerd.ended.finally(async () => {
    await stopMonitor();
    await state.close();
  });
  const stop = async (): Promise<void> => {
    const isSaved = await drain().catch(() => false);
    await stopMonitor();
    const hasCheckpoint = await monitor.writeCheckpoint().then(
      () => true,
      () => false,
    );
    if (!isSaved) failure ??= createUnsavedUsageError(hasCheckpoint);
    await workerd.stop();
    await ended;
  };
  return { ...workerd, ended, stop, getFailure: () => failure };
}

function createUnsavedUsageError(hasCheckpoint: boolean): LaunchError {
  const consequence = hasCheckpoint
    ? "It is in the journal, and will be billed at the next start."
    : "The next start bills what is in the journal, which may be incomplete if the disk is full.";
  return new LaunchError(`The latest usage could not be saved to the ledgers. ${consequence}`);
}

function rethrowWith(context: string): (error: Error) => never {
  return (error) => {
    throw new LaunchError(`${context}: ${error.message}`);
  };
}

/** workerd's stdout is the journal, so request log lines arrive on its stderr. Forward those to stdout. */
function printLine(line: string): void {
  if (isRequestLine(line)) console.log(line);
  else console.error(line);
}

function collectSecrets(config: ConfigInput, env: GatewayOptions["env"]): Record<string, string> {
  const secrets: Record<string, string> = env.SLUICE_ADMIN_KEY ? { SLUICE_ADMIN_KEY: env.SLUICE_ADMIN_KEY } : {};
  const missing: string[] = [];
  for (const { path, name } of listSecretReferences(config)) {
    const value = env[name];
    const consumer = path[0] === "clusters" ? `Cluster "${path[1]}"` : "The webhook";
    if (value) secrets[name] = value;
    else missing.push(`${consumer} needs the environment variable ${name}, which is empty or not set.`);
  }
  if (missing.length > 0) throw new LaunchError(missing.join("\n"));
  return secrets;
}
