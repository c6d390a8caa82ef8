/** Starts the real routers. Every port that they open is on 127.0.0.1. */
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchProcess, type ServerProcess, waitUntilReady } from "../process.ts";
import { CACHE_DIRECTORY, type Environment, ensureEnvironment, runCommand } from "../python.ts";
import { findFreePort, MODEL } from "../wire/sglang.ts";
import { DYNAMO } from "./environments.ts";

const HOST = "127.0.0.1";
const DOWNLOAD_TIMEOUT_SECONDS = 300;

/** Run in reverse order. */
export type Cleanups = (() => unknown)[];

export interface Launcher {
  environment: Environment;
  module: "smg" | "sglang_router";
}

/** If `prefill` is set, the router is disaggregated and `worker` is the decode worker. */
export async function startRouter(
  cleanups: Cleanups,
  { environment, module }: Launcher,
  worker: string,
  prefill?: string,
): Promise<string> {
  const interpreter = await ensureEnvironment(environment);
  const [port, metricsPort] = await Promise.all([findFreePort(), findFreePort()]);
  const router = launchUntilCleanup(cleanups, interpreter, [
    ...["-m", `${module}.launch_router`, "--host", HOST, "--port", `${port}`],
    ...["--prometheus-host", HOST, "--prometheus-port", `${metricsPort}`],
    ...(prefill ? ["--pd-disaggregation", "--prefill", prefill, "--decode", worker] : ["--worker-urls", worker]),
  ]);
  const url = `http://${HOST}:${port}`;
  await waitUntilReady(async () => (await fetch(`${url}/readiness`)).ok, [router]);
  return url;
}

/** Serves the model `mock` from Dynamo's mock worker, and `scripted` from a worker that posts to `scriptUrl`. */
export async function startDynamo(cleanups: Cleanups, scriptUrl: string): Promise<string> {
  const interpreter = await ensureEnvironment(DYNAMO);
  const tokenizer = join(CACHE_DIRECTORY, "smollm-tokenizer");
  if (!existsSync(join(tokenizer, "tokenizer.json"))) {
    const args = ["download", MODEL, "--include", "*.json", "--local-dir", tokenizer];
    // An inherited HF_HUB_ETAG_TIMEOUT can be large enough to overflow in the download client.
    await runCommand(join(interpreter, "../hf"), args, { env: { HF_HUB_ETAG_TIMEOUT: `${DOWNLOAD_TIMEOUT_SECONDS}` } });
  }
  const stateDirectory = await mkdtemp(join(tmpdir(), "sluice-dynamo-"));
  cleanups.push(() => rm(stateDirectory, { recursive: true }));
  const env = {
    DYN_DISCOVERY_BACKEND: "file",
    DYN_FILE_KV: stateDirectory,
    DYN_SYSTEM_HOST: HOST,
    DYN_TCP_RPC_HOST: HOST,
    DYN_TCP_RESPONSE_STREAM_HOST: HOST,
    DYN_EVENT_PLANE: "zmq",
    // Without a broker, each publisher listens on every interface. No broker runs: only metrics use it.
    DYN_ZMQ_BROKER_URL: `xsub=ipc://${stateDirectory}/in , xpub=ipc://${stateDirectory}/out`,
  };
  const port = await findFreePort();
  const servers = [
    ["-m", "dynamo.frontend", "--http-host", HOST, "--http-port", `${port}`],
    ["-m", "dynamo.mocker", "--model-path", tokenizer, "--model-name", "mock", "--engine-type", "sglang"],
    [join(import.meta.dirname, "dynamo_worker.py"), tokenizer, "scripted", scriptUrl],
  ].map((args) => launchUntilCleanup(cleanups, interpreter, args, env));
  const url = `http://${HOST}:${port}`;
  await waitUntilReady(
    async () => ((await (await fetch(`${url}/v1/models`)).json()) as { data: [] }).data.length > 1,
    servers,
  );
  return url;
}

function launchUntilCleanup(cleanups: Cleanups, interpreter: string, args: string[], env: object = {}): ServerProcess {
  const server = launchProcess(interpreter, args, { ...process.env, ...env });
  cleanups.push(server.stop);
  return server;
}
