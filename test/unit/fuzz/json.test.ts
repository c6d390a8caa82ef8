// test/unit/core/json.test.ts covers well-formed text. These tests add malformed text and edge-case values.
import * as fc from "fast-check";
import { expect } from "vitest";
import { parseJson } from "../../../src/core/json/parse.ts";
import { PYTHON_SORTED_STYLE, PYTHON_STYLE, writeJson } from "../../../src/core/json/write.ts";
import { defineFuzzTest } from "../../support/fuzz/fuzz.ts";
import { EDGE_CASE_KEYS, EDGE_CASE_NUMBERS, edgeCaseValue } from "../../support/fuzz/values.ts";

const token = fc.oneof(
  fc.constantFrom(...'{}[]:,"\\-+.eE0 \n\ufeff\ud800', "\\u", "\\u0030", "null", '"0":', '"a":1.0,'),
  fc.constantFrom(...EDGE_CASE_NUMBERS, ...EDGE_CASE_KEYS.map((key) => JSON.stringify(key))),
);
const serializedJson = edgeCaseValue.map((value) => writeJson(value));
const mutatedJson = fc
  .tuple(serializedJson, fc.noBias(fc.nat(9999)), fc.nat(3), fc.array(token, { maxLength: 3 }))
  .map(([text, offset, deleteCount, insertedTokens]) =>
    [...text].toSpliced(offset % text.length, deleteCount, ...insertedTokens).join(""),
  );

function getParseResult(parse: (text: string) => unknown, text: string) {
  try {
    return JSON.stringify(parse(text));
  } catch (error) {
    return (error as Error).name;
  }
}

defineFuzzTest("any text is rejected or parsed as by JSON.parse", 2000, mutatedJson, (text) => {
  expect(getParseResult(parseJson, text)).toBe(getParseResult(JSON.parse, text));
});

defineFuzzTest(
  "edge-case values round-trip, and serialize to well-formed text in every style",
  500,
  serializedJson,
  (text) => {
    const value = parseJson(text);
    expect(writeJson(value)).toBe(text);
    for (const style of [PYTHON_STYLE, PYTHON_SORTED_STYLE]) expect(writeJson(value, style).isWellFormed()).toBe(true);
  },
);
