import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { afterAll, expect } from "vitest";
import type { ConfigInput } from "../../../src/config/schema.ts";
import type { WorkerBundle } from "../../../src/self-host/bundle.ts";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { Client } from "../client.ts";
import { ADMIN_KEY } from "../stack.ts";
import { loadBundle } from "../worker/bundles.ts";
import { FAULTS_PATH, type Faults, type StoreCounts } from "./faults.ts";

export type Tenant = Omit<NonNullable<ConfigInput["tenants"]>[string], "keyHashes">;

export const ISOLATE_COUNT = 4;
export const MODEL = "deepseek";
/** In USD per million tokens: a prompt token costs 1,000 nano-dollars, a cached one 250, and a completion token 4,000. */
const PRICE = { input: 1, cachedInput: 0.25, output: 4 };
const FAMILY = "deepseek-v4";
export const MULTI_ISOLATE_INTERVALS = {
  // A report flushes only the isolate that serves it, so tests wait for the timers of the others.
  usageFlushMs: 300,
  metricsFlushMs: 300,
  // Long enough that a slow machine does not cause RPC timeouts.
  storeTimeoutMs: 60_000,
};

/**
 * Several isolates of the Worker on one workerd, each with its own socket, sharing one set of Durable Objects.
 * They run as on Cloudflare, with no launcher. Await it at the top of a test file.
 * Without `tenants`, no config is applied.
 */
export async function useMultiIsolateGateway<Name extends string>(
  tenants: Record<Name, Tenant> | undefined,
  clusterCount = 1,
  bundle = loadBundle("multiIsolate", MULTI_ISOLATE_INTERVALS),
) {
  const clusters = await Promise.all(
    Array.from({ length: clusterCount }, () => startSimulator({ family: FAMILY, frames: "incremental" })),
  );
  afterAll(() => Promise.all(clusters.map((cluster) => cluster.close())));
  const { urls, storeUrl, log } = await useIsolates(bundle);

  const admin = async (method: string, path: string, body?: unknown) => {
    const response = await fetch(`${urls[0]}/admin${path}`, {
      method,
      headers: { authorization: `Bearer ${ADMIN_KEY}`, "content-type": "application/json" },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
    expect(response.ok, `${method} ${path}: ${await response.clone().text()}`).toBe(true);
    return response;
  };

  const accounts = Object.entries<Tenant>(tenants ?? {}).map(([id, tenant]) => ({ id, tenant, ...createKey() }));
  const clusterConfigs = Object.fromEntries(clusters.map(({ url }, index) => [`c${index}`, { url, region: "eu" }]));
  const versions = { a: { family: FAMILY, clusters: Object.keys(clusterConfigs) } };
  const config = {
    clusters: clusterConfigs,
    models: { [MODEL]: { price: PRICE, stable: "a", versions } },
    tenants: Object.fromEntries(accounts.map(({ id, tenant, hash }) => [id, { ...tenant, keyHashes: [hash] }])),
  };
  if (tenants) await admin("PUT", "/config", config);
  const createClients = (key: string) => urls.map((url) => new Client(url, key));

  return {
    urls,
    /** The isolate that hosts the Durable Objects. */
    storeUrl,
    config,
    clusters,
    log,
    admin,
    createClients,
    /** Each tenant's clients, one for each isolate. */
    clients: Object.fromEntries(accounts.map(({ id, key }) => [id, createClients(key)])) as Record<Name, Client[]>,
    getUsage: async (tenant: Name) => (await admin("GET", `/usage?tenant=${tenant}`)).json(),
    async setFaults(faults: Faults) {
      await Promise.all(urls.map((url) => fetch(url + FAULTS_PATH, { method: "PUT", body: JSON.stringify(faults) })));
    },
    /** Sums the counters of all isolates. */
    async getStoreCounts() {
      const total: StoreCounts = {};
      for (const url of urls) {
        const counts = (await (await fetch(url + FAULTS_PATH)).json()) as StoreCounts;
        for (const [name, count] of Object.entries(counts)) total[name] = (total[name] ?? 0) + count;
      }
      return total;
    },
  };
}

/** Runs `task` for each index below `count`, with at most `concurrency` in flight. */
export async function runConcurrently<Result>(
  count: number,
  concurrency: number,
  task: (index: number) => Promise<Result>,
) {
  const results: Result[] = [];
  let next = 0;
  const runWorker = async () => {
    for (let index = next++; index < count; index = next++) results[index] = await task(index);
  };
  await Promise.all(Array.from({ length: concurrency }, runWorker));
  return results;
}

/** Sends a chat request, reads the whole response, and returns its status. */
export async function getChatStatus(client: Client, body: object = {}) {
  const response = await client.post({ model: MODEL, ...body });
  await response.text();
  return response.status;
}

async function useIsolates(bundle: WorkerBundle) {
  const directory = await mkdtemp(join(tmpdir(), "sluice-isolates-"));
  await writeFile(join(directory, "worker.js"), bundle.code);
  await writeFile(join(directory, "config.capnp"), buildWorkerdConfig(bundle));
  const child = spawn(createRequire(import.meta.url)("workerd").default, ["serve", "--control-fd=3", "config.capnp"], {
    cwd: directory,
    env: {},
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const exited = once(child, "close");
  afterAll(async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(directory, { recursive: true });
  });

  const log: string[] = [];
  const [, stdout, stderr, control] = child.stdio as Readable[];
  for (const input of [stdout, stderr]) createInterface({ input }).on("line", (line) => log.push(line));
  const socketUrls = new Map<string, string>();
  for await (const line of createInterface({ input: control })) {
    const { event, socket, port } = JSON.parse(line);
    if (event !== "listen" || socketUrls.set(socket, `http://127.0.0.1:${port}`).size <= ISOLATE_COUNT) continue;
    const { store: storeUrl, ...isolateUrls } = Object.fromEntries(socketUrls);
    return { urls: Object.values(isolateUrls), storeUrl, log };
  }
  await exited;
  throw new Error(`workerd did not start:\n${log.join("\n")}`);
}

/** Each worker service is an isolate. An extra one hosts the Durable Objects, so that no request shares their memory. */
function buildWorkerdConfig({ compatibilityDate, compatibilityFlags, durableObjects }: WorkerBundle) {
  const names = Array.from({ length: ISOLATE_COUNT }, (_, index) => `isolate-${index}`);
  const bindings = durableObjects.map(
    ({ name, class_name: type }) =>
      `(name = "${name}", durableObjectNamespace = (className = "${type}", serviceName = "store"))`,
  );
  const namespaces = durableObjects.map(
    ({ class_name: type }) => `(className = "${type}", uniqueKey = "${type}", enableSql = true)`,
  );
  const worker = `
    modules = [(name = "worker.js", esModule = embed "worker.js")],
    compatibilityDate = "${compatibilityDate}",
    compatibilityFlags = ${JSON.stringify(compatibilityFlags)},
    bindings = [${bindings}, (name = "SLUICE_ADMIN_KEY", text = "${ADMIN_KEY}")],
    globalOutbound = "loopback"`;
  return `
    using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      sockets = [${[...names, "store"].map((name) => `(name = "${name}", address = "127.0.0.1:0", http = (), service = "${name}")`)}],
      services = [
        ${names.map((name) => `(name = "${name}", worker = (${worker}))`)},
        (name = "store", worker = (
          ${worker},
          durableObjectNamespaces = [${namespaces}],
          durableObjectStorage = (localDisk = "disk"),
        )),
        (name = "disk", disk = (path = ".", writable = true)),
        (name = "loopback", network = (allow = ["local"])),
      ],
    );`;
}
