import { randomUUID } from "node:crypto";
import { type Simulator, type SimulatorOptions, startSimulator } from "../src/simulator/simulator.ts";
import { pinToSeparateCores } from "./cpu.ts";
import type { BenchmarkTarget, RunningGateway, Upstream } from "./gateways/target.ts";
import { CONTEXT_LENGTH, FAMILY } from "./requests.ts";

/** A simulated cluster and the gateways in front of it, by target id. */
export interface BenchmarkHarness {
  simulator: Simulator;
  upstream: Upstream;
  gateways: Map<string, RunningGateway>;
  /** Whether the gateways are pinned to one core, and the simulator and client to another. */
  isPinned: boolean;
}

/** Starts a harness, passes it to `use`, and stops it even if `use` throws. */
export async function withHarness<Result>(
  targets: BenchmarkTarget[],
  simulatorOptions: Partial<SimulatorOptions>,
  use: (harness: BenchmarkHarness) => Promise<Result>,
): Promise<Result> {
  const apiKey = randomUUID();
  const defaults = { family: FAMILY, frames: "incremental", contextLength: CONTEXT_LENGTH } as const;
  const simulator = await startSimulator({ ...defaults, ...simulatorOptions, apiKey });
  const upstream = { url: simulator.url, apiKey };
  const gateways = new Map<string, RunningGateway>();
  try {
    for (const { id, start } of targets) gateways.set(id, await start(upstream));
    const isPinned = pinToSeparateCores([...gateways.values()].flatMap(({ pid }) => pid ?? []));
    return await use({ simulator, upstream, gateways, isPinned });
  } finally {
    await simulator.close();
    await Promise.all([...gateways.values()].map((gateway) => gateway.stop()));
  }
}

/** Like `withHarness`, for a single target. */
export function withGateway<Result>(
  target: BenchmarkTarget,
  simulatorOptions: Partial<SimulatorOptions>,
  use: (simulator: Simulator, gateway: RunningGateway) => Promise<Result>,
): Promise<Result> {
  return withHarness([target], simulatorOptions, (harness) =>
    use(harness.simulator, harness.gateways.get(target.id) as RunningGateway),
  );
}

export function logProgress(step: string): void {
  if (process.stderr.isTTY) console.error(`${step}…`);
}
