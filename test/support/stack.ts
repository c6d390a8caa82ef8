import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import type { ConfigInput } from "../../src/config/schema.ts";
import { startGateway } from "../../src/self-host/gateway.ts";
import { buildSimulatedVersion } from "../../src/simulator/mock-template/template.ts";
import { type Simulator, type SimulatorOptions, startSimulator } from "../../src/simulator/simulator.ts";
import { createKey } from "../../src/tenants/keys.ts";
import { Client } from "./client.ts";
import { type IntervalOverrides, loadBundle } from "./worker/bundles.ts";

export type Tenant = Omit<NonNullable<ConfigInput["tenants"]>[string], "keyHashes">;

/** A model with one version, on a simulator of its own. */
export interface ModelSpec extends Omit<SimulatorOptions, "apiKey"> {
  version?: Partial<ConfigInput["models"][string]["versions"][string]>;
  cluster?: Partial<ConfigInput["clusters"][string]>;
  aliases?: string[];
  price?: ConfigInput["models"][string]["price"];
}

export interface StackSpec<Model extends string, Name extends string> extends Pick<ConfigInput, "maxBodyBytes"> {
  models: Record<Model, ModelSpec>;
  tenants?: Record<Name, Tenant>;
  intervals?: IntervalOverrides;
}

export interface RunningGateway {
  url: string;
  /** The Worker's log lines. */
  log: string[];
  /** Calls the admin API. `path` starts with `/admin`. */
  admin(method: string, path: string, body?: unknown): Promise<Response>;
  /** Stops it gracefully, and starts it on the same port and state. */
  restart(config?: ConfigInput): Promise<void>;
}

export interface Stack<Model extends string = string, Name extends string = string> extends RunningGateway {
  /** Each model's simulator. */
  clusters: Record<Model, Simulator>;
  /** A tenant with no restrictions. */
  user: Client;
  tenants: Record<Name, Client>;
}

export const CLUSTER_KEY = "test-cluster-key";
export const ADMIN_KEY = "test-admin-key-0123456789abcdef0123456789";

/** The gateway on real workerd. Await it at the top of a test file or in a `describe`; it stops after their last test. */
export async function useGateway(initialConfig: ConfigInput, intervals?: IntervalOverrides): Promise<RunningGateway> {
  const log: string[] = [];
  const stateDir = await mkdtemp(join(tmpdir(), "sluice-test-"));
  const env = { CLUSTER_KEY, SLUICE_ADMIN_KEY: ADMIN_KEY };
  const bundle = loadBundle("gateway", intervals);
  const start = (config: ConfigInput, port: number) =>
    startGateway({ config, bundle, host: "127.0.0.1", port, stateDir, env, log: (line) => log.push(line) }).catch(
      (cause) => {
        throw new Error(`The gateway did not start: ${cause.message}\n${log.join("\n")}`, { cause });
      },
    );
  let gateway = await start(initialConfig, 0);
  const { url } = gateway;
  afterAll(async () => {
    await gateway.stop();
    await rm(stateDir, { recursive: true });
  });
  return {
    url,
    log,
    admin: (method, path, body) =>
      fetch(url + path, {
        method,
        headers: { authorization: `Bearer ${ADMIN_KEY}`, "content-type": "application/json" },
        body: JSON.stringify(body),
      }),
    async restart(config = initialConfig) {
      await gateway.stop();
      gateway = await start(config, Number(new URL(url).port));
    },
  };
}

/** `useGateway`, with a client for each of these tenants, and for `user`, which has no restrictions. */
export async function useGatewayWithTenants<Name extends string = never>(
  catalog: ConfigInput,
  policies?: Record<Name, Tenant>,
  intervals?: IntervalOverrides,
) {
  const accounts = Object.entries<Tenant>({ user: {}, ...policies }).map(([id, policy]) => ({
    id,
    policy,
    ...createKey(),
  }));
  const tenantEntries = accounts.map(({ id, policy, hash }) => [id, { ...policy, keyHashes: [hash] }]);
  const gateway = await useGateway({ ...catalog, tenants: Object.fromEntries(tenantEntries) }, intervals);
  const clients = accounts.map(({ id, key }) => [id, new Client(gateway.url, key)]);
  return { ...gateway, tenants: Object.fromEntries(clients) as Record<Name | "user", Client> };
}

/**
 * The gateway on real workerd, in front of simulators that require `CLUSTER_KEY`.
 * Await it at the top of a test file or in a `describe`; it stops after their last test.
 */
export async function useStack<Model extends string, Name extends string = never>(
  spec: StackSpec<Model, Name>,
): Promise<Stack<Model, Name>> {
  const config = { maxBodyBytes: spec.maxBodyBytes, clusters: {}, models: {} } as Required<ConfigInput>;
  const clusters: Record<string, Simulator> = {};
  for (const [id, { version, cluster, aliases, price, ...simulatorOptions }] of Object.entries<ModelSpec>(
    spec.models,
  )) {
    const simulator = await startSimulator({ ...simulatorOptions, apiKey: CLUSTER_KEY });
    clusters[id] = simulator;
    config.clusters[id] = { url: simulator.url, region: "eu", apiKeyEnv: "CLUSTER_KEY", ...cluster };
    config.models[id] = {
      aliases,
      price,
      stable: "a",
      versions: { a: { ...buildSimulatedVersion(simulatorOptions.family), clusters: [id], ...version } },
    };
  }

  const { tenants, ...gateway } = await useGatewayWithTenants(config, spec.tenants, spec.intervals);
  // Hooks run last to first, so a request that a test left hanging ends before the gateway waits for it.
  afterAll(() => Promise.all(Object.values(clusters).map((simulator) => simulator.close())));
  return { ...gateway, clusters, user: tenants.user, tenants } as Stack<Model, Name>;
}
