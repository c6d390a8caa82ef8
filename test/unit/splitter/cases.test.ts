import { expect, test } from "vitest";
import { FAMILIES, getFamily } from "../../../src/families/registry.ts";
import { buildCaseSetup, matchesExpectedCalls, OUTPUT_CASES } from "../../support/splitter/cases.ts";
import { splitOutput } from "../../support/splitter/split.ts";

test("every family has output cases", () => {
  expect(new Set(OUTPUT_CASES.map(({ family }) => family))).toEqual(new Set(FAMILIES.keys()));
});

test.each(OUTPUT_CASES)("$id", (outputCase) => {
  const { family, output, expect: expected } = outputCase;
  const { calls, ...result } = splitOutput(getFamily(family).dialect, output, buildCaseSetup(outputCase));
  expect(result).toEqual({ reasoning: expected.reasoning, content: expected.content, finish: expected.finish_reason });
  if (!expected.tool_calls) expect(calls).not.toEqual([]);
  expect(matchesExpectedCalls(outputCase, calls), JSON.stringify(calls)).toBe(true);
});
