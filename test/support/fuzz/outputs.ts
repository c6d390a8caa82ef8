// Generates model output: turns with edge-case arguments in the family's markup, or spliced turns and stray markers.
import * as fc from "fast-check";
import { writeJson } from "../../../src/core/json/write.ts";
import type { Family } from "../../../src/families/family.ts";
import { buildObjectArbitrary, edgeCaseKey, edgeCaseText, edgeCaseValue } from "./values.ts";

const name = fc.oneof(fc.constantFrom("a", "b"), edgeCaseKey);
const call = fc.record({
  name: fc.oneof(fc.constantFrom("f", "f", "h"), edgeCaseText),
  arguments: buildObjectArbitrary(name, edgeCaseValue).map((values) => writeJson(values)),
});
const turn = fc.record({ reasoning: edgeCaseText, content: edgeCaseText, calls: fc.array(call, { maxLength: 2 }) });

export function buildOutputArbitrary({ dialect, renderAssistantOutput: speak }: Family): fc.Arbitrary<string> {
  const completeOutput = fc.tuple(turn, fc.boolean()).map(([output, thinking]) => speak(output, thinking));
  const markers = dialect.markers.flatMap(({ literals }) => literals);
  const fragment = fc.oneof(edgeCaseText, fc.constantFrom(...markers, ...dialect.endTokens, ...dialect.specialTokens));
  const offset = fc.noBias(fc.nat(9999));
  const splicedOutput = fc.tuple(completeOutput, offset, offset).map(([text, from, to]) => {
    const [start, end] = [from, to].map((index) => index % (text.length + 1)).sort((a, b) => a - b);
    return text.slice(0, start) + text.slice(end);
  });
  return fc.oneof(
    completeOutput,
    fc.array(fc.oneof(splicedOutput, fragment), { maxLength: 6 }).map((fragments) => fragments.join("")),
  );
}
