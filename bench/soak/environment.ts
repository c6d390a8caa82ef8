/** The gateway under test, on workerd, with its config, its simulated clusters and its log. */
import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ConfigInput, Limits } from "../../src/config/schema.ts";
import { type Gateway, startGateway } from "../../src/self-host/gateway.ts";
import { isRequestLine } from "../../src/telemetry/log-line.ts";
import { createKey } from "../../src/tenants/keys.ts";
import type { TokenUsage } from "./api-clients.ts";
import { buildTraceparent } from "./client.ts";
import { Clusters, FAMILY } from "./clusters.ts";
import { BULK_MODEL, MODEL } from "./plan.ts";

export interface Tenant {
  id: string;
  /** The number of concurrent clients. Each sends its requests sequentially. */
  clientCount: number;
  limits?: Limits;
  key: string;
  hash: string;
}

export interface UsageTotals extends TokenUsage {
  requests: number;
  nanoUsd: number;
}

export interface LogLine extends Omit<UsageTotals, "requests"> {
  traceparent: string;
  status: number;
  error?: string;
  estimated?: true;
  version?: string;
  recoveries?: string[];
}

const HIGH_LIMITS = { requestsPerMinute: 100_000, tokensPerMinute: 1e9, monthlyUsd: 100_000 };

/**
 * A limited tenant's `concurrency` equals its `clientCount`. With 1, a leaked slot makes the next request fail with
 * 429.
 */
export const TENANTS: Tenant[] = [
  ...[1, 2, 3].map((index) => ({ id: `unlimited-${index}`, clientCount: 4 })),
  ...[1, 2, 3, 4, 5, 6].map((index) => ({ id: `one-slot-${index}`, clientCount: 1, limits: { concurrency: 1 } })),
  { id: "all-limits", clientCount: 6, limits: { ...HIGH_LIMITS, concurrency: 6 } },
].map((tenant) => ({ ...tenant, ...createKey() }));

/** In USD per million tokens. */
export function getPrice(revision: number): { input: number; output: number } {
  return { input: 0.2, output: 0.8 + (revision % 7) / 10 };
}

export class SoakEnvironment {
  readonly clusters = new Clusters();
  /** The gateway's output other than request log lines. */
  readonly otherLines: string[] = [];
  /** Each revision has different prices and cluster weights. */
  revision = 0;
  canary: ConfigInput["models"][string]["canary"];
  gateway!: Gateway;
  stateDir = "";
  readonly #adminKey = randomUUID();
  readonly #listeners = new Map<string, (line: LogLine) => void>();

  async open(): Promise<void> {
    this.stateDir = await mkdtemp(join(tmpdir(), "sluice-soak-"));
    await this.clusters.start(["incremental", "cumulative", "incremental", "incremental"]);
    await this.startGateway();
  }

  async startGateway(): Promise<void> {
    const { config, stateDir } = this;
    const env = { SLUICE_ADMIN_KEY: this.#adminKey };
    const log = (line: string): void => this.#handleLogLine(line);
    this.gateway = await startGateway({ config, stateDir, env, log, host: "127.0.0.1", port: 0 });
  }

  async close(): Promise<void> {
    await this.clusters.close();
    await this.gateway.stop();
    await rm(this.stateDir, { recursive: true });
  }

  get config(): ConfigInput {
    const { revision, canary } = this;
    const [first = "", second = "", third = "", fourth = ""] = this.clusters.urls;
    const common = { region: "local", timeouts: { stallSeconds: 5, firstTokenSeconds: 10 } };
    const clusters: ConfigInput["clusters"] = {
      incremental: { ...common, url: first },
      cumulative: { ...common, url: second, streamInterval: 4 },
      completions: { ...common, url: third, transport: "completions" },
      batched: { ...common, url: fourth, streamInterval: 8, weight: 2 + (revision % 3) },
    };
    const version = { family: FAMILY, thinking: true, clusters: Object.keys(clusters) };
    const price = getPrice(revision);
    return {
      clusters,
      models: {
        [MODEL]: { price, stable: "a", versions: { a: version, b: version }, canary },
        [BULK_MODEL]: { price, stable: "a", versions: { a: { ...version, clusters: ["incremental", "batched"] } } },
      },
      tenants: Object.fromEntries(TENANTS.map(({ id, hash, limits }) => [id, { keyHashes: [hash], limits }])),
    };
  }

  async callAdmin<Body>(method: string, path: string, body?: object): Promise<Body> {
    const headers = { authorization: `Bearer ${this.#adminKey}` };
    const response = await fetch(`${this.gateway.url}/admin${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} /admin${path} returned ${response.status}: ${await response.text()}`);
    return (await response.json()) as Body;
  }

  /** Returns usage by tenant id. Reading usage makes the gateway flush its batch queues. */
  async getUsage(): Promise<Map<string, UsageTotals>> {
    const { rows } = await this.callAdmin<{ rows: (UsageTotals & { tenant: string })[] }>(
      "GET",
      "/usage?from=2000-01-01",
    );
    return new Map(rows.map((row) => [row.tenant, row]));
  }

  waitForLogLine(requestNumber: number): Promise<LogLine> {
    return new Promise((resolve) => this.#listeners.set(buildTraceparent(requestNumber), resolve));
  }

  #handleLogLine(text: string): void {
    const line: LogLine | undefined = isRequestLine(text) ? JSON.parse(text) : undefined;
    const listener = line && this.#listeners.get(line.traceparent);
    if (!listener) return void this.otherLines.push(text);
    this.#listeners.delete(line.traceparent);
    listener(line);
  }
}
