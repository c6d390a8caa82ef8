import * as fc from "fast-check";
import { expect, it } from "vitest";
import { MAX_JSON_DEPTH, parseJson } from "../../../src/core/json/parse.ts";
import { PYTHON_SORTED_STYLE, PYTHON_STYLE, writeJson } from "../../../src/core/json/write.ts";

const RUNS = { seed: 2, numRuns: 1000 };

/** A JSON text and its expected compact serialization. */
type JsonText = { text: string; compact: string };

const space = fc.constantFrom("", "", " ", "\n\t");
const key = fc.constantFrom("a", "b", "", "0", "2", "10", "-1", "__proto__", "length", 'q"\\', "1:[", "é");
const number = fc.oneof(
  fc.constantFrom("1", "1.0", "1.00", "-0", "1e400", "9007199254740992", "9007199254740993"),
  fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,20})?([eE][+-]?\d{1,2})?$/),
);
const scalar = fc
  .oneof(
    number,
    fc.constantFrom("true", "null"),
    fc.oneof(key, fc.string()).map((text) => JSON.stringify(text)),
  )
  .map((text) => ({ text, compact: text }));
const escapeString = (text: string) =>
  `"${text.replace(/./g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)}"`;

function buildJsonArbitrary(repeatKeys: boolean) {
  return fc.letrec<{ value: JsonText }>((tie) => {
    const member = fc.record({ name: key, isEscaped: fc.boolean(), whitespace: space, value: tie("value") });
    const members = repeatKeys
      ? fc.array(member, { maxLength: 5 })
      : fc.uniqueArray(member, { maxLength: 5, selector: ({ name }) => name });
    const object = members.map((memberList) => {
      const memberTexts = memberList.map(
        ({ name, isEscaped, whitespace, value }) =>
          `${isEscaped ? escapeString(name) : JSON.stringify(name)}${whitespace}:${whitespace}${value.text}`,
      );
      // As in Python, a repeated key keeps its first position and its last value.
      const lastMembers = new Map(
        memberList.map(({ name, value }) => [name, `${JSON.stringify(name)}:${value.compact}`]),
      );
      return { text: `{${memberTexts}}`, compact: `{${[...lastMembers.values()]}}` };
    });
    const array = fc.tuple(fc.array(tie("value"), { maxLength: 4 }), space).map(([items, whitespace]) => ({
      text: `[${items.map(({ text }) => whitespace + text)}${whitespace}]`,
      compact: `[${items.map(({ compact }) => compact)}]`,
    }));
    return { value: fc.oneof({ maxDepth: 3 }, scalar, array, object) };
  }).value;
}

it("a round trip preserves every digit and the key order", () => {
  const property = fc.property(buildJsonArbitrary(false), ({ text, compact }) => {
    expect(writeJson(parseJson(text))).toBe(compact);
  });
  fc.assert(property, RUNS);
});

it("gives a repeated key its last value", () => {
  const property = fc.property(buildJsonArbitrary(true), ({ text, compact }) => {
    expect(writeJson(parseJson(text))).toBe(compact);
  });
  fc.assert(property, RUNS);
});

it("rejects exactly what JSON.parse rejects", () => {
  const getErrorName = (parse: (text: string) => unknown, text: string) => {
    try {
      return void parse(text);
    } catch (error) {
      return (error as Error).name;
    }
  };
  const property = fc.property(buildJsonArbitrary(false), fc.nat(), ({ text }, offset) => {
    const mutated = text.slice(0, offset % text.length) + text.slice((offset % text.length) + 1);
    expect(getErrorName(parseJson, mutated)).toBe(getErrorName(JSON.parse, mutated));
  });
  fc.assert(property, RUNS);
});

it("reads __proto__ as a key like any other", () => {
  expect(Object.getPrototypeOf(parseJson('{"__proto__": 1.0}'))).toBe(Object.prototype);
});

it("limits nesting, but not brackets in a string", () => {
  const buildNestedArray = (depth: number) => "[".repeat(depth) + "]".repeat(depth);
  expect(writeJson(parseJson(buildNestedArray(MAX_JSON_DEPTH)))).toBe(buildNestedArray(MAX_JSON_DEPTH));
  expect(() => parseJson(buildNestedArray(MAX_JSON_DEPTH + 1))).toThrow("nested");
  expect(parseJson(`"${buildNestedArray(1000)}"`)).toBe(buildNestedArray(1000));
});

it.each([
  ["[1.50,1e2,1E16,0.00001,0.0001]", "[1.5, 100.0, 1e+16, 1e-05, 0.0001]"],
  ["[-0,-0.0,12345678901234567890123,1e21,1e400]", "[0, -0.0, 12345678901234567890123, 1e+21, Infinity]"],
  ['{"é":"\\u4f60\\n"}', '{"é": "你\\n"}'],
])("writes %s as Python does", (text, expected) => {
  expect(writeJson(parseJson(text), PYTHON_STYLE)).toBe(expected);
});

it("sorts keys by code point", () => {
  expect(writeJson(parseJson('{"😀":1,"｜":2,"2":3,"10":4}'), PYTHON_SORTED_STYLE)).toBe(
    '{"10":4,"2":3,"｜":2,"😀":1}',
  );
});
