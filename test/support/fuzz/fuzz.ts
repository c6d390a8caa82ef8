// FUZZ=100 runs a hundred times as many cases, and FUZZ=100:7 does so from the seed 7.
import * as fc from "fast-check";
import { it } from "vitest";

const setting = /^([1-9]\d*)(?::(\d+))?$/.exec(process.env.FUZZ || "1");
if (!setting) throw new Error("FUZZ must be a factor, such as 100, or a factor and a seed, such as 100:7.");
const factor = Number(setting[1]);
const seed = Number(setting[2] ?? 1);

/** Defines a test that asserts that `check` does not throw for `runCount` generated values. */
export function defineFuzzTest<Value>(
  title: string,
  runCount: number,
  values: fc.Arbitrary<Value>,
  check: (value: Value) => unknown,
) {
  const property = fc.asyncProperty(values, async (value) => void (await check(value)));
  const runProperty = async () => {
    await fc.assert(property, { seed, numRuns: runCount * factor });
    // main.ts sums these counts.
    if (process.env.FUZZ) console.log(`${runCount * factor} cases passed`);
  };
  it(title, runProperty, 120_000 * factor);
}
