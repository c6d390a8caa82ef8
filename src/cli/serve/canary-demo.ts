// `sluice serve --demo canary`: two rollouts against simulated clusters, with simulated clients.
import { setTimeout as sleep } from "node:timers/promises";
import type { ConfigInput } from "../../config/schema.ts";
import { getFamily } from "../../families/registry.ts";
import { type Simulator, startSimulator } from "../../simulator/simulator.ts";
import { createKey } from "../../tenants/keys.ts";
import { CommandError } from "../errors.ts";
import type { ServeSetup } from "./setups.ts";

const MODEL = "deepseek";
/** Every version always returns HTTP 200. `errorRate` is the fraction of its tool calls that have a misspelled name. */
const VERSIONS = {
  current: { family: "deepseek-v4", errorRate: 0.005 },
  bad: { family: "deepseek-v4.1", errorRate: 0.08 },
  good: { family: "deepseek-v4.1", errorRate: 0.005 },
};
const CANARY_PLAN = { steps: [25, 50], stepSeconds: 10 };
const CLIENT_COUNT = 8;
const REQUEST_INTERVAL_MS = 15;
const POLL_INTERVAL_MS = 2000;
const TOOL = {
  name: "get_weather",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
};

type CanaryVersion = Exclude<keyof typeof VERSIONS, "current">;

export async function createCanaryDemoSetup(): Promise<ServeSetup> {
  const simulators = await Promise.all(Object.values(VERSIONS).map(startVersionSimulator));
  const names = Object.keys(VERSIONS);
  const clusters = Object.fromEntries(simulators.map(({ url }, index) => [names[index], { url, region: "simulated" }]));
  const versions = Object.fromEntries(
    Object.entries(VERSIONS).map(([name, { family }]) => [name, { family, clusters: [name] }]),
  );
  const tenant = createKey();
  const adminKey = createKey().key;
  const buildConfig = (version?: CanaryVersion): ConfigInput => ({
    clusters,
    models: { [MODEL]: { stable: "current", versions, canary: version && { version, ...CANARY_PLAN } } },
    tenants: { demo: { keyHashes: [tenant.hash] } },
  });

  async function runScenario(url: string, signal: AbortSignal): Promise<void> {
    console.log("\nThis is a demo. Its clusters and its clients are simulated, and every response is an HTTP 200.");
    const clientsController = new AbortController();
    const clientLoops = Array.from({ length: CLIENT_COUNT }, () =>
      runClientLoop(url, tenant.key, AbortSignal.any([signal, clientsController.signal])),
    );
    try {
      for (const version of ["bad", "good"] as const) {
        if (signal.aborted) break;
        const rates = [version, "current" as const].map((name) => `${100 * VERSIONS[name].errorRate}%`);
        console.log(
          `\nCanary "${version}" misspells ${rates[0]} of its tool calls, and the stable version ${rates[1]}.`,
        );
        await sendJson(`${url}/admin/config`, adminKey, "PUT", buildConfig(version));
        await pollRollout(`${url}/admin/rollouts/${MODEL}`, adminKey, signal);
      }
    } finally {
      clientsController.abort();
      await Promise.all(clientLoops);
    }
  }
  const stop = (): Promise<unknown> => Promise.all(simulators.map((simulator) => simulator.close()));
  return { config: buildConfig(), env: { SLUICE_ADMIN_KEY: adminKey }, runScenario, stop };
}

async function startVersionSimulator({ family, errorRate }: { family: string; errorRate: number }): Promise<Simulator> {
  const simulator = await startSimulator({ family, frames: "incremental" });
  const modelFamily = getFamily(family);
  simulator.script = () => {
    const call = { name: Math.random() < errorRate ? "get_wether" : TOOL.name, arguments: '{"city": "Oslo"}' };
    return { output: modelFamily.renderAssistantOutput({ reasoning: "", content: "", calls: [call] }, false) };
  };
  return simulator;
}

async function runClientLoop(url: string, key: string, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const messages = [{ role: "user", content: `Weather at stop ${crypto.randomUUID()}?` }];
    const body = { model: MODEL, messages, tools: [{ type: "function", function: TOOL }] };
    await sendJson(`${url}/v1/chat/completions`, key, "POST", body).catch((error: Error) => {
      if (!signal.aborted) console.error(`A simulated client's request failed: ${error.message}`);
    });
    await sleep(REQUEST_INTERVAL_MS);
  }
}

async function pollRollout(url: string, key: string, signal: AbortSignal): Promise<void> {
  for (let state = "running"; state === "running"; ) {
    await sleep(POLL_INTERVAL_MS);
    if (signal.aborted) return;
    const rollout = (await sendJson(url, key, "GET")) as { state: string; percent: number; reason: string };
    state = rollout.state;
    console.log(`  ${state.padEnd(11)} ${`${rollout.percent}%`.padStart(4)}  ${rollout.reason}`);
  }
}

async function sendJson(url: string, key: string, method: string, body?: object): Promise<unknown> {
  const response = await fetch(url, {
    method,
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new CommandError(await response.text());
  return response.json();
}
