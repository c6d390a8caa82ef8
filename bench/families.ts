/** Benchmarks Sluice with each registered family. Template families use the simulator's mock template. */

import type { Family } from "../src/families/family.ts";
import { FAMILIES } from "../src/families/registry.ts";
import { tokenize } from "../src/simulator/tokenizer.ts";
import { createFamilyTarget } from "./gateways/sluice.ts";
import { logProgress, withGateway } from "./harness.ts";
import { measureCases } from "./measure.ts";
import { buildFamilyWorkloads, type Load, type Workload } from "./workloads.ts";

/** Milliseconds by family name and workload. */
export type FamilyResults = Map<string, Map<Workload, number>>;

export async function benchmarkFamilies(rounds: number): Promise<FamilyResults> {
  const results: FamilyResults = new Map();
  for (const [name, family] of FAMILIES) {
    logProgress(name);
    results.set(name, await measureFamily(name, family, rounds));
  }
  return results;
}

function measureFamily(name: string, family: Family, rounds: number): Promise<Map<Workload, number>> {
  return withGateway(createFamilyTarget(name), { family: name }, async (simulator, gateway) => {
    const workloads = buildFamilyWorkloads(family.supportsTools);
    const cases = workloads.map(({ id, load }) => ({
      id: `${name} ${id}`,
      gateway,
      load: wrapInFamilyMarkup(family, load),
    }));
    const measurements = Object.values(await measureCases(simulator, cases, rounds));
    return new Map(workloads.map((workload, index) => [workload, measurements[index] as number]));
  });
}

/** Wraps the output of `load` in the family's markup, which the gateway must parse and remove. */
function wrapInFamilyMarkup(family: Family, load: Load): Load {
  const content = load.mockResponse.output.join("");
  const output = tokenize(family.renderAssistantOutput({ reasoning: "", content, calls: [] }, false));
  return { ...load, mockResponse: { ...load.mockResponse, output }, expected: content };
}
