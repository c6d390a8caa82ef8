import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ConfigInput } from "../../src/config/schema.ts";
import { startGateway } from "../../src/self-host/gateway.ts";
import { buildSimulatedVersion } from "../../src/simulator/mock-template/template.ts";
import { isRequestLine } from "../../src/telemetry/log-line.ts";
import { createKey, hashKey } from "../../src/tenants/keys.ts";
import { type Api, MESSAGES, RESPONSES } from "../apis.ts";
import { FAMILY, MODEL } from "../requests.ts";
import {
  type BenchmarkTarget,
  buildAuthHeaders,
  HOST,
  type RunningGateway,
  type Upstream,
  type UsageTotals,
} from "./target.ts";

export const TENANT = createKey();
const ADMIN_KEY = randomUUID();
const STORED_TENANT_COUNT = 100_000;
/** All four limits are enforced, but too high to be reached. */
const LIMITS = { requestsPerMinute: 1e9, tokensPerMinute: 1e12, concurrency: 10_000, monthlyUsd: 1_000_000 };

export const LIMITED_SETUP: SluiceSetup = { defaults: { limits: LIMITS } };

export const sluice = createSluiceTarget("sluice", "Sluice", {});

export const limited = createSluiceTarget("limited", "Sluice, with limits", LIMITED_SETUP);

/** Non-default Sluice configurations. Each is compared with the default one. */
export const VARIANTS: BenchmarkTarget[] = [
  createSluiceTarget("responses", "the Responses API", { api: RESPONSES }),
  createSluiceTarget("messages", "the Messages API", { api: MESSAGES }),
  createSluiceTarget("completions", "the `completions` transport", { cluster: { transport: "completions" } }),
  createSluiceTarget("chat", "the `chat` transport", { cluster: { transport: "chat" } }),
  createSluiceTarget("crowded", `${STORED_TENANT_COUNT.toLocaleString("en")} tenants stored`, {
    extraTenantCount: STORED_TENANT_COUNT,
  }),
  createSluiceTarget("canary", "a canary running", { canary: { version: "b", steps: [50], stepSeconds: 86_400 } }),
].map((variant) => ({ ...variant, workloadIds: ["small", "big", "packed"] }));

/** These read fewer frames than the peers do, so they are also compared only with the default configuration. */
export const INTERVALS: BenchmarkTarget[] = [2, 4, 8].map((streamInterval) => ({
  ...createSluiceTarget(`interval-${streamInterval}`, `\`streamInterval: ${streamInterval}\``, {
    cluster: { streamInterval },
  }),
  workloadIds: ["ttft", "burst", "paced"],
}));

export function createFamilyTarget(family: string): BenchmarkTarget {
  return createSluiceTarget(family, family, { family });
}

export interface SluiceSetup extends Pick<ConfigInput, "defaults"> {
  family?: string;
  thinking?: boolean;
  /** The number of tenants to store in addition to the benchmark's. */
  extraTenantCount?: number;
  api?: Api;
  cluster?: Partial<ConfigInput["clusters"][string]>;
  canary?: ConfigInput["models"][string]["canary"];
}

export function createSluiceTarget(id: string, title: string, setup: SluiceSetup): BenchmarkTarget {
  return {
    id,
    title,
    start: async (upstream) => ({
      ...(await startSluice(upstream, buildSluiceConfig([upstream], setup))),
      api: setup.api,
    }),
  };
}

/** Each upstream is a separate region, and the first is preferred. */
export function buildSluiceConfig(upstreams: Upstream[], setup: SluiceSetup): ConfigInput {
  const { family = FAMILY, thinking = false, defaults, extraTenantCount = 0, canary, cluster } = setup;
  const clusters = Object.fromEntries(
    upstreams.map(({ url }, index) => [
      `simulated-${index}`,
      { url, region: `local-${index}`, apiKeyEnv: "CLUSTER_KEY", ...cluster },
    ]),
  );
  const extraTenants = Array.from({ length: extraTenantCount }, (_, index) => [
    `tenant-${index}`,
    { keyHashes: [hashKey(randomUUID())] },
  ]);
  const version = { ...buildSimulatedVersion(family), thinking, clusters: Object.keys(clusters) };
  return {
    clusters,
    models: {
      [MODEL]: { price: { input: 0.2, output: 0.8 }, stable: "a", versions: { a: version, b: version }, canary },
    },
    tenants: { ...Object.fromEntries(extraTenants), bench: { keyHashes: [TENANT.hash] } },
    defaults,
  };
}

export async function startSluice({ apiKey }: Upstream, config: ConfigInput): Promise<RunningGateway> {
  const stateDir = await mkdtemp(join(tmpdir(), "sluice-bench-"));
  const env = { CLUSTER_KEY: apiKey, SLUICE_ADMIN_KEY: ADMIN_KEY };
  // The Worker logs every request. Print only the other lines.
  const log = (line: string): void => void (isRequestLine(line) || console.error(line));
  const gateway = await startGateway({ config, stateDir, env, host: HOST, port: 0, log });
  const stop = async (): Promise<void> => {
    await gateway.stop();
    await rm(stateDir, { recursive: true });
  };
  // Reading usage makes the Worker flush its batch queues.
  const getUsage = async (): Promise<UsageTotals> => {
    const response = await fetch(`${gateway.url}/admin/usage?tenant=bench`, { headers: buildAuthHeaders(ADMIN_KEY) });
    const report = (await response.json()) as UsageTotals;
    if (!report.requests) throw new Error('GET /admin/usage reports no requests for tenant "bench".');
    return Object.fromEntries(Object.entries(report).filter(([, value]) => typeof value === "number"));
  };
  const flushUsage = async (): Promise<void> => {
    await getUsage();
  };
  return { url: gateway.url, pid: gateway.pid, headers: buildAuthHeaders(TENANT.key), flushUsage, getUsage, stop };
}
