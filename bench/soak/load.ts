/** Runs every tenant's clients concurrently. Each client sends its requests sequentially. */
import { setTimeout as sleep } from "node:timers/promises";
import pTimeout from "p-timeout";
import { type ClientResult, sendRequest } from "./client.ts";
import type { UpstreamTrace } from "./clusters.ts";
import { type LogLine, type SoakEnvironment, TENANTS, type Tenant } from "./environment.ts";
import { buildRequestPlan, type RequestPlan, type TrafficMix } from "./plan.ts";

/** One request, as recorded by its client, the clusters and the gateway's log. */
export interface RequestTrace extends UpstreamTrace {
  tenant: Tenant;
  /** The config revision when the request was sent. */
  revision: number;
  result: ClientResult;
  line: LogLine | undefined;
  /** When the request's last generation ended. Undefined if a generation leaked. */
  closedAt: number | undefined;
}

export interface LoadOptions {
  seed: number;
  /** The first request number. Loads on the same environment must use disjoint ranges. */
  firstNumber: number;
  /** Called before each request. The client stops when it returns undefined. */
  getMix(): TrafficMix | undefined;
  onTrace(exchange: RequestTrace): void;
}

const PAUSE_MS = 250;
/** Longer than the gateway's 120 s timeout for a client that does not read. */
export const UNRESPONSIVE_TIMEOUT_MS = 150_000;
/** Longer than the heartbeat interval, which bounds the time for the gateway to detect a disconnect. */
const COMPLETION_TIMEOUT_MS = 15_000;

const CLIENT_TENANTS = TENANTS.flatMap((tenant) => Array.from({ length: tenant.clientCount }, () => tenant));

export async function runLoad(
  environment: SoakEnvironment,
  { seed, firstNumber, getMix, onTrace }: LoadOptions,
): Promise<void> {
  const runClient = async (tenant: Tenant, clientIndex: number): Promise<void> => {
    for (
      let requestNumber = firstNumber + clientIndex, allowed = getMix();
      allowed;
      requestNumber += CLIENT_TENANTS.length, allowed = getMix()
    ) {
      onTrace(await traceRequest(environment, tenant, buildRequestPlan(seed, requestNumber, allowed)));
      await sleep(PAUSE_MS);
    }
  };
  await Promise.all(CLIENT_TENANTS.map(runClient));
}

export async function traceRequest(
  environment: SoakEnvironment,
  tenant: Tenant,
  plan: RequestPlan,
): Promise<RequestTrace> {
  const { url, ended } = environment.gateway;
  const { revision } = environment;
  const upstreamTrace = environment.clusters.registerPlan(plan);
  const logged = environment.waitForLogLine(plan.requestNumber);
  const result = await sendRequest(
    url,
    tenant.key,
    plan,
    plan.behavior === "unresponsive" ? withTimeout(UNRESPONSIVE_TIMEOUT_MS, logged) : logged,
  );
  const line = await withTimeout(
    COMPLETION_TIMEOUT_MS,
    result.failure ? Promise.race([logged, ended.then(() => undefined)]) : logged,
  );
  const closed = Promise.all(upstreamTrace.calls.map((call) => call.closed)).then(() => performance.now());
  const closedAt = await withTimeout(COMPLETION_TIMEOUT_MS, closed);
  environment.clusters.unregisterPlan(plan);
  return { ...upstreamTrace, tenant, revision, result, line, closedAt };
}

function withTimeout<Value>(milliseconds: number, promise: Promise<Value>): Promise<Value | undefined> {
  return pTimeout(promise, { milliseconds, fallback: () => undefined });
}
