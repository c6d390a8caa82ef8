import { Agent } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Simulator } from "../src/simulator/simulator.ts";
import { sendAndVerify } from "./client.ts";
import { getCpuMs } from "./cpu.ts";
import type { RunningGateway } from "./gateways/target.ts";
import type { Load } from "./workloads.ts";

export interface BenchmarkCase {
  id: string;
  gateway: RunningGateway;
  load: Load;
}

/** The wait for work that a gateway defers until after its response. */
const BACKGROUND_WORK_MS = 50;

/** Returns each case's median in ms, by id. Rounds are interleaved, so that machine noise affects all cases equally. */
export async function measureCases(
  simulator: Simulator,
  cases: BenchmarkCase[],
  rounds: number,
): Promise<Record<string, number>> {
  for (const benchmarkCase of cases) {
    for (let round = 0; round < benchmarkCase.load.warmUpRounds; round++) await runRound(simulator, benchmarkCase);
  }
  const samples = new Map(cases.map((benchmarkCase): [BenchmarkCase, number[]] => [benchmarkCase, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [benchmarkCase, values] of samples) values.push(await runRound(simulator, benchmarkCase));
  }
  return Object.fromEntries([...samples].map(([{ id }, values]) => [id, computeMedian(values)]));
}

async function runRound(simulator: Simulator, { id, gateway, load }: BenchmarkCase): Promise<number> {
  const getGatewayCpuMs = (): number => (gateway.pid ? getCpuMs(gateway.pid) : 0);
  simulator.script = () => load.mockResponse;
  const cpuMsBefore = getGatewayCpuMs();
  const latencies = await sendLoad(gateway, load).catch((error: Error) => {
    throw new Error(`${id}: ${error.message}`, { cause: error });
  });
  await gateway.flushUsage?.();
  await sleep(BACKGROUND_WORK_MS);
  const cpuMsPerRequest = (getGatewayCpuMs() - cpuMsBefore) / latencies.length;
  if (load.needsGrammar && !simulator.lastCall.sampling.structural_tag)
    throw new Error(`${id}: the upstream request has no structural_tag`);
  simulator.calls.length = 0;

  if (load.metric === "added-latency") return computeMedian(latencies);
  return load.metric === "cpu-per-token" ? cpuMsPerRequest / load.mockResponse.output.length : cpuMsPerRequest;
}

async function sendLoad(gateway: RunningGateway, load: Load): Promise<number[]> {
  const {
    buildRequest,
    mockResponse,
    clientCount,
    requestsPerClient,
    staggerMs = 0,
    expected = mockResponse.output.join(""),
  } = load;
  // Use new connections, since a gateway may be closing those that were idle during other cases' rounds.
  const agent = new Agent({ keepAlive: true });
  const latencies: number[] = [];
  const runClient = async (_: unknown, index: number): Promise<void> => {
    await sleep(index * staggerMs);
    for (let sent = 0; sent < requestsPerClient; sent++) {
      latencies.push(await sendAndVerify(gateway, agent, { chatBody: buildRequest(), expected }));
    }
  };
  await Promise.all(Array.from({ length: clientCount }, runClient)).finally(() => agent.destroy());
  return latencies;
}

export function computeMedian(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}
