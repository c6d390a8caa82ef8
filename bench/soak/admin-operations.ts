/** Runs admin operations during the load: config updates, drains, key creation and one rollout. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Audit } from "./audit.ts";
import type { SoakEnvironment } from "./environment.ts";
import { MODEL } from "./plan.ts";

const ROUND_MS = 10_000;
/** Fractions of the run's duration. */
const ROLLOUT_START_FRACTION = 0.1;
const ROLLOUT_STEP_FRACTION = 0.1;

export async function runAdminOperations(
  environment: SoakEnvironment,
  audit: Audit,
  durationMs: number,
): Promise<void> {
  for (let round = 1; round * ROUND_MS < durationMs; round++) {
    await sleep(ROUND_MS);
    if (round * ROUND_MS >= durationMs * ROLLOUT_START_FRACTION)
      environment.canary = { version: "b", steps: [25, 50], stepSeconds: (durationMs * ROLLOUT_STEP_FRACTION) / 1000 };
    environment.revision++;
    await environment.callAdmin("PUT", "/config", environment.config);
    await environment.callAdmin("POST", `/clusters/completions/${round % 3 === 1 ? "drain" : "undrain"}`);
    await environment.callAdmin("POST", "/tenants/unlimited-1/keys", { name: `round-${round}` });
    audit.incrementCount("config changes");
  }
}

export async function getRolloutState(environment: SoakEnvironment): Promise<string> {
  const { items } = await environment.callAdmin<{ items: { model: string; state: string }[] }>("GET", "/rollouts");
  return items.find(({ model }) => model === MODEL)?.state ?? "not started";
}
