import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import type { ConfigInput } from "../../src/config/schema.ts";
import { bundleWorker } from "../../src/self-host/bundle.ts";
import { buildWorkerdConfig, CONFIG_FILE } from "../../src/self-host/workerd-config.ts";

/** Live megabytes after a full garbage collection, by reading name. `peak` is the maximum since the reading `idle`. */
export type Readings = Record<string, number> & { peak: number };

export interface Isolate {
  url: string;
  /**
   * Collects garbage and records the reading `name`. From then on, also collects after each allocation of at least
   * `minProbedLength`.
   */
  recordReading(name: string, minProbedLength?: number): Promise<void>;
  stop(): Promise<Readings>;
}

export const LIMIT_MB = 128;
export const CLUSTER_KEY = "simulated-cluster-key";

const BINARY: string = createRequire(import.meta.url)("workerd").default;
const V8_FLAGS = [
  `--max-old-space-size=${LIMIT_MB}`,
  "--expose-gc",
  "--trace-gc",
  "--trace-gc-verbose",
  // Collect often, and leave no garbage in the traced sizes.
  "--heap-growing-percent=10",
  "--no-incremental-marking",
  "--no-concurrent-array-buffer-sweeping",
];

const bundle = await bundleWorker(fileURLToPath(new URL("worker.ts", import.meta.url)));

/**
 * Starts a new workerd process with GC tracing. As on Cloudflare there is no usage journal, which would take over the
 * stdout that carries the trace and the reading names.
 */
export async function startIsolate(config: ConfigInput): Promise<Isolate> {
  const directory = await mkdtemp(join(tmpdir(), "sluice-memory-"));
  const launchKey = crypto.randomUUID();
  const definition = { bundle, secrets: { SLUICE_LAUNCH_KEY: launchKey, CLUSTER_KEY }, stateDir: directory };
  const { files, env } = buildWorkerdConfig(definition, "127.0.0.1:0");
  files[CONFIG_FILE] = files[CONFIG_FILE]?.replace("sockets =", `v8Flags = ${JSON.stringify(V8_FLAGS)}, $&`) as string;
  await Promise.all(Object.entries(files).map(([name, text]) => writeFile(join(directory, name), text)));

  const child = spawn(BINARY, ["serve", "--control-fd=3", join(directory, CONFIG_FILE)], {
    env,
    stdio: ["ignore", "pipe", "ignore", "pipe"],
  });
  const kill = (): void => void child.kill("SIGKILL");
  process.once("exit", kill);
  const readings = readTrace(child.stdout as Readable);
  const [listening] = await once(createInterface({ input: child.stdio[3] as Readable }), "line");
  const url = `http://127.0.0.1:${JSON.parse(listening).port}`;
  const headers = { authorization: `Bearer ${launchKey}` };
  const started = await fetch(`${url}/launcher/start`, { method: "POST", headers, body: JSON.stringify(config) });
  if (!started.ok) throw new Error(await started.text());

  return {
    url,
    recordReading: async (name, minProbedLength) =>
      void (await fetch(`${url}/collect/${name}${minProbedLength ? `?minProbedLength=${minProbedLength}` : ""}`)),
    async stop() {
      kill();
      process.off("exit", kill);
      await readings;
      await rm(directory, { recursive: true });
      return readings;
    },
  };
}

async function readTrace(input: Readable): Promise<Readings> {
  const readings: Readings = { peak: 0 };
  let heap: number | undefined;
  let external = 0;
  let liveMb = 0;
  for await (const line of createInterface({ input })) {
    const parseNumber = (pattern: RegExp): number => Number(pattern.exec(line)?.[1]);
    if (line.includes(" ms: Scavenge")) heap = undefined;
    else if (line.includes(" ms: Mark-Compact")) heap = parseNumber(/-> ([\d.]+)/);
    else if (line.includes("All spaces") && heap !== undefined) heap = parseNumber(/used: +(\d+) KB/) / 1024;
    else if (line.includes("External memory reported")) external = parseNumber(/(\d+) KB/);
    else if (line.includes("Backing store memory") && heap !== undefined) {
      // Both values include array buffers. The first adds workerd's own memory, and the second adds external strings.
      liveMb = heap + Math.max(external, parseNumber(/(\d+) KB/)) / 1024;
      readings.peak = Math.max(readings.peak, liveMb);
    } else if (line.startsWith("mark ")) readings[line.slice("mark ".length)] = liveMb;
    if (line === "mark idle") readings.peak = liveMb;
  }
  return readings;
}
