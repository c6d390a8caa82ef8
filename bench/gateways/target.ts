import type { Api } from "../apis.ts";

/** The simulated cluster that a gateway forwards to. */
export interface Upstream {
  url: string;
  apiKey: string;
}

export interface BenchmarkTarget {
  /** The name in `--gateways` and in the JSON report. */
  id: string;
  title: string;
  /** The workloads to run. Defaults to all. */
  workloadIds?: string[];
  /** The fraction of each round's load to send, for a target that is too slow for all of it. */
  loadFraction?: number;
  start(upstream: Upstream): Promise<RunningGateway>;
}

export interface RunningGateway {
  url: string;
  headers: Record<string, string>;
  /** Defaults to Chat Completions. */
  api?: Api;
  /** The process whose CPU time is counted. */
  pid?: number;
  /** Flushes batched usage now, so that its CPU time counts toward the current round. */
  flushUsage?(): Promise<void>;
  /** Returns the tenant's cumulative usage. Undefined for a gateway without metering. */
  getUsage?(): Promise<UsageTotals>;
  stop(): Promise<void>;
}

export type UsageTotals = Record<string, number>;

export const HOST = "127.0.0.1";

export function buildAuthHeaders(key: string): Record<string, string> {
  return { authorization: `Bearer ${key}` };
}

/** Requests sent directly to the simulator. Their latency is subtracted from each gateway's. */
export const direct: BenchmarkTarget = {
  id: "direct",
  title: "No gateway",
  start: async ({ url, apiKey }) => ({ url, headers: buildAuthHeaders(apiKey), stop: async () => {} }),
};
