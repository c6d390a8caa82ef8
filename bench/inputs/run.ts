import type { Api } from "../apis.ts";
import { createSluiceTarget } from "../gateways/sluice.ts";
import { logProgress, withGateway } from "../harness.ts";
import { type BenchmarkCase, measureCases } from "../measure.ts";
import { type Metric, SCALE } from "../workloads.ts";
import type { Input } from "./matrix.ts";

export interface InputResult {
  id: string;
  title: string;
  api: string;
  metric: Metric;
  /** At the base size, and at `SCALE` times the base size. */
  milliseconds: number[];
  /** CPU time per request at the larger size, divided by that at the base size. */
  ratio: number;
}

export async function benchmarkInputs(inputs: Input[], apis: Api[], rounds: number): Promise<InputResult[]> {
  const results: InputResult[] = [];
  for (const input of inputs) {
    for (const api of apis) results.push(await measureInput(input, api, rounds));
  }
  return results;
}

function measureInput(
  { id, title, buildLoad, setup, isCumulative }: Input,
  api: Api,
  rounds: number,
): Promise<InputResult> {
  logProgress(`${title}, ${api.id}`);
  const loads = [buildLoad(1), buildLoad(SCALE)] as const;
  const simulatorOptions = { frames: isCumulative ? "cumulative" : "incremental" } as const;

  return withGateway(createSluiceTarget(id, title, { ...setup, api }), simulatorOptions, async (simulator, gateway) => {
    const cases = loads.map(
      (load, index): BenchmarkCase => ({
        id: `${id} at size ${SCALE ** index}`,
        gateway,
        load: { ...load, metric: "cpu-per-request" },
      }),
    );
    const totals = Object.values(await measureCases(simulator, cases, rounds));
    const milliseconds = loads.map(
      ({ metric, mockResponse }, index) =>
        Number(totals[index]) / (metric === "cpu-per-token" ? mockResponse.output.length : 1),
    );
    const ratio = Number(totals[1]) / Number(totals[0]);
    return { id, title, api: api.id, metric: loads[0].metric, milliseconds, ratio };
  });
}
