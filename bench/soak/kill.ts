/** The second phase: sends SIGKILL under load, restarts on the same state directory, and checks for lost usage. */
import { setTimeout as sleep } from "node:timers/promises";
import { formatTable } from "../report.ts";
import { getRolloutState } from "./admin-operations.ts";
import { findViolation } from "./audit.ts";
import { type SoakEnvironment, TENANTS, type Tenant, type UsageTotals } from "./environment.ts";
import { type RequestTrace, runLoad, traceRequest } from "./load.ts";
import { buildRequestPlan, FAULT_FREE_MIX } from "./plan.ts";

/** These fall at different offsets in the 3 s interval between usage flushes. */
const KILL_AFTER_MS = [9000, 10_000, 11_000];
const FIRST_NUMBER = 1e9;
const NUMBERS_PER_LOAD = 1e6;
const RETRY_MS = 1000;
/** The concurrency slot of a killed request expires after 60 s. */
const MAX_SLOT_RETRIES = 70;

interface UsageLoss {
  tenant: Tenant;
  finished: number;
  interrupted: number;
  requests: number;
  completionTokens: number;
}

/** Prints the results and returns the violations. */
export async function runKillPhase(environment: SoakEnvironment, seed: number, killCount: number): Promise<string[]> {
  const violations: string[] = [];
  const columns: Record<string, string | number>[] = [];
  for (let index = 0; index < killCount; index++) {
    const firstNumber = FIRST_NUMBER + 2 * index * NUMBERS_PER_LOAD;
    const before = { usage: await environment.getUsage(), state: await readStoredState(environment) };
    const { traces, killedAt } = await killUnderLoad(
      environment,
      seed,
      firstNumber,
      KILL_AFTER_MS[index % KILL_AFTER_MS.length],
    );
    const startedAt = performance.now();
    await environment.startGateway();
    const startMs = performance.now() - startedAt;

    const usage = await environment.getUsage();
    const losses = TENANTS.map((tenant) => computeUsageLoss(tenant, traces, [before.usage, usage]));
    const isIntact = before.state === (await readStoredState(environment));
    if (!isIntact) violations.push("A kill changed the config, the keys or the rollout");
    violations.push(...losses.flatMap(findLossViolations));
    violations.push(...(await waitUntilTenantsServed(environment, seed, firstNumber + NUMBERS_PER_LOAD)));

    const interrupted = traces.filter(({ result }) => !result.usage);
    columns.push({
      "Config, keys and rollout as before": isIntact ? "yes" : "no",
      "ms to start again": Math.round(startMs),
      ...buildLossRows(
        "Without limits",
        losses.filter(({ tenant }) => !tenant.limits),
      ),
      ...buildLossRows(
        "With limits",
        losses.filter(({ tenant }) => tenant.limits),
      ),
      "Responses interrupted / their output tokens": `${interrupted.length} / ${sumValues(interrupted.flatMap(({ calls }) => calls.map(({ sent }) => sent)))}`,
      "Seconds until every tenant was served": Math.round((performance.now() - killedAt) / 1000),
    });
  }
  const rows = Object.keys(columns[0] ?? {}).map((title) => [title, ...columns.map((cells) => String(cells[title]))]);
  console.log(`${formatTable(["Kill", ...columns.map((_, index) => String(index + 1))], rows)}\n`);
  return violations;
}

async function killUnderLoad(
  environment: SoakEnvironment,
  seed: number,
  firstNumber: number,
  afterMs: number | undefined,
): Promise<{ traces: RequestTrace[]; killedAt: number }> {
  const traces: RequestTrace[] = [];
  let killedAt = 0;
  const getMix = (): typeof FAULT_FREE_MIX | undefined => (killedAt ? undefined : FAULT_FREE_MIX);
  const load = runLoad(environment, { seed, firstNumber, getMix, onTrace: (trace) => traces.push(trace) });
  await sleep(afterMs);
  killedAt = performance.now();
  process.kill(environment.gateway.pid, "SIGKILL");
  await Promise.all([environment.gateway.ended, load]);
  return { traces, killedAt };
}

async function readStoredState(environment: SoakEnvironment): Promise<string> {
  const paths = ["/config", "/tenants/unlimited-1/keys"];
  return JSON.stringify(
    await Promise.all([getRolloutState(environment), ...paths.map((path) => environment.callAdmin("GET", path))]),
  );
}

/** The usage of the responses that the clients of `tenant` received in full, minus the increase in its ledger. */
function computeUsageLoss(tenant: Tenant, traces: RequestTrace[], ledgers: Map<string, UsageTotals>[]): UsageLoss {
  const [before, after] = ledgers.map((ledger) => ledger.get(tenant.id));
  const getIncrease = (count: keyof UsageTotals): number => (after?.[count] ?? 0) - (before?.[count] ?? 0);
  const results = traces.filter((trace) => trace.tenant === tenant).map(({ result }) => result);
  const finished = results.filter(({ usage }) => usage);
  return {
    tenant,
    finished: finished.length,
    interrupted: results.length - finished.length,
    requests: finished.length - getIncrease("requests"),
    completionTokens:
      sumValues(finished.map(({ usage }) => usage?.completionTokens ?? 0)) - getIncrease("completionTokens"),
  };
}

function findLossViolations({ tenant, interrupted, requests, completionTokens }: UsageLoss): string[] {
  if (requests > 0 || completionTokens > 0) {
    return [`A kill lost ${requests} completed responses and ${completionTokens} output tokens of ${tenant.id}`];
  }
  // A response can be charged and then interrupted before it reaches the client.
  return -requests > interrupted ? [`Usage of ${tenant.id} was charged twice`] : [];
}

function buildLossRows(label: string, losses: UsageLoss[]): Record<string, string | number> {
  const sumField = (count: Exclude<keyof UsageLoss, "tenant">): number =>
    sumValues(losses.map((loss) => Math.max(0, loss[count])));
  return {
    [`${label}: completed responses lost`]: `${sumField("requests")} of ${sumField("finished")}`,
    [`${label}: their output tokens`]: sumField("completionTokens"),
  };
}

/** Retries each tenant's request while it gets a 429. A tenant with all slots in use must wait for them to expire. */
async function waitUntilTenantsServed(
  environment: SoakEnvironment,
  seed: number,
  firstNumber: number,
): Promise<string[]> {
  let requestNumber = firstNumber;
  const waitUntilServed = async (tenant: Tenant): Promise<string[]> => {
    for (let retries = MAX_SLOT_RETRIES; ; retries--) {
      const trace = await traceRequest(environment, tenant, buildRequestPlan(seed, requestNumber++, FAULT_FREE_MIX));
      const violation = findViolation(trace);
      if (trace.result.status !== 429 || retries === 0)
        return violation ? [`${violation}, after a kill, for ${tenant.id}`] : [];
      await sleep(RETRY_MS);
    }
  };
  return (await Promise.all(TENANTS.map(waitUntilServed))).flat();
}

function sumValues(values: number[]): number {
  return values.reduce((sumField, value) => sumField + value, 0);
}
