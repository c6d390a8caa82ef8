import { Validator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../../../src/core/json/parse.ts";
import type { Json, JsonObject } from "../../../src/core/json/value.ts";
import { SchemaValidator } from "../../../src/validation/schema-validator.ts";
import { StepBudget, UndecidableError } from "../../../src/validation/step-budget.ts";

const RUNS = { seed: 20270105, numRuns: 5000 };
const isRejected = (schema: object, value: unknown) =>
  new SchemaValidator(schema as JsonObject, new StepBudget(3_000_000)).findViolation(value as Json) !== undefined;
const DRAFT_7 = "http://json-schema.org/draft-07/schema#";

test.each<[string, object, unknown, unknown]>([
  ["exact numbers", parseJson('{"enum": [1.0, 2.0], "maximum": 2.0}') as object, 1, 3],
  ["a pattern", { pattern: "^\\d{4}-\\d{2}(-\\d{2})?$" }, "2027-01", "January"],
  ["an email pattern", { pattern: "^[^@]+@[^@]+\\.[a-z]+$" }, "ann@example.com", "ann.example.com"],
  ["recursion", { type: "array", items: { $ref: "#" } }, [[[]]], [[1]]],
  ["a draft 7 tuple", { items: [{ type: "string" }], additionalItems: false }, ["a"], ["a", 1]],
  ["nullable", { type: "string", nullable: true }, null, 1],
  ["a format", { format: "date" }, "2028-02-29", "2027-02-29"],
  ["an unknown format", { type: "string", format: "path" }, "?", 1],
  ["zod's local time", { format: "time", pattern: "^\\d\\d:\\d\\d$" }, "12:30", "noon"],
  ["a decimal multipleOf", { multipleOf: 0.01 }, 19.99, 19.995],
  ["a length in code points", { maxLength: 1 }, "😀", "ab"],
  ["a draft 4 exclusive bound", { minimum: 1, exclusiveMinimum: true }, 2, 1],
  [
    "uniqueItems in any key order",
    { uniqueItems: true },
    [1, "1"],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
  ],
  ["a required key of Object.prototype", { required: ["constructor"] }, { constructor: 1 }, {}],
  ["nested repetitions", { pattern: "^(a+)+$" }, "a".repeat(80), `${"a".repeat(80)}!`],
  ["adjacent repetitions", { pattern: `${"a*".repeat(20)}b` }, "ab", "a".repeat(200)],
  ["a pattern under not", { not: { pattern: "^(ab)+$" } }, "c", "abab"],
  [
    "6,000 unique items",
    { uniqueItems: true },
    [],
    Array.from({ length: 6000 }, (_, index) => [Math.min(index, 5998)]),
  ],
  ["a property named as a keyword", { properties: { $id: { type: "string" } } }, { $id: "a" }, { $id: 1 }],
  ["a draft 7 reference", { $schema: DRAFT_7, $ref: "#/d", type: "null", d: { type: "string" } }, "a", 1],
  ["a type next to malformed keywords", { type: "string", required: true, minLength: "9" }, "a", 1],
  [
    "a thousand rows",
    { items: { properties: { a: { type: "number" } } } },
    [],
    [...Array(999).fill({ a: 1 }), { a: "" }],
  ],
])("validates %s", (_, schema, validValue, invalidValue) => {
  expect([isRejected(schema, validValue), isRejected(schema, invalidValue)]).toEqual([false, true]);
});

const exponentialUnions = Array.from({ length: 50 }, (_, index) => ({
  anyOf: Array(2).fill({ $ref: `#/$defs/${index + 1}` }),
}));

// Several of these take exponential time without the step budget.
test.each<[string, object, unknown]>([
  ["a backreference", { pattern: "^(a*)\\1b" }, "aa"],
  ["nested counts", { pattern: "(((a?){999}){999}){999}b" }, "a"],
  ["a quadratic lookahead", { pattern: "(?=.*b)" }, "a".repeat(9000)],
  ["exponential unions", { $ref: "#/$defs/0", $defs: { ...[...exponentialUnions, { type: "null" }] } }, 1],
  ["a circular reference", { anyOf: [{ $ref: "#" }, { $ref: "#" }] }, 1],
  ["a dangling reference", { $ref: "#/missing" }, 1],
])("undecidable: %s", (_, schema, value) => {
  expect(() => isRejected(schema, value)).toThrow(UndecidableError);
});

const name = fc.constantFrom("a", "b", "ab");
const { value, schema } = fc.letrec((tie) => {
  const buildShortArray = <T>(item: fc.Arbitrary<T>) => fc.array(item, { minLength: 1, maxLength: 3 });
  const buildKeyword = (keys: string, keywordValue: fc.Arbitrary<unknown>) =>
    fc.tuple(fc.constantFrom(...keys.split(" ")), keywordValue);
  const simpleKeyword = fc.oneof(
    buildKeyword("type", fc.constantFrom("string", "integer", "object", "array", ["null", "string"])),
    buildKeyword("minimum exclusiveMaximum maxLength minItems maxProperties minContains maxContains", fc.nat(2)),
    buildKeyword("required enum", buildShortArray(name)),
    buildKeyword("pattern", fc.constantFrom("^a", "b$")),
    buildKeyword("dependentRequired", fc.dictionary(name, buildShortArray(name))),
    buildKeyword("const", tie("value")),
    buildKeyword("multipleOf", fc.constantFrom(2, 1.5)),
    buildKeyword("uniqueItems", fc.boolean()),
  );
  const subschema = fc.oneof(fc.boolean(), tie("schema"), tie("schema"));
  const applicatorKeyword = fc.oneof(
    buildKeyword(
      "items contains additionalProperties propertyNames not if then else unevaluatedItems unevaluatedProperties",
      subschema,
    ),
    buildKeyword("allOf anyOf oneOf prefixItems", buildShortArray(subschema)),
    buildKeyword("properties patternProperties dependentSchemas", fc.dictionary(name, subschema, { maxKeys: 2 })),
  );
  const containers = [buildShortArray(tie("value")), fc.dictionary(name, tie("value"))];
  return {
    value: fc.oneof({ maxDepth: 2 }, fc.oneof(name, fc.nat(3), fc.constant(null)), ...containers),
    schema: buildShortArray(fc.oneof({ maxDepth: 2 }, simpleKeyword, applicatorKeyword)).map(Object.fromEntries),
  };
});

test("on ordinary schemas it agrees with @cfworker/json-schema", () => {
  const property = fc.property(schema, value, (schema, value) => {
    expect(isRejected(schema, value)).toBe(!new Validator(structuredClone(schema)).validate(value).valid);
  });
  fc.assert(property, RUNS);
});

test("a malformed schema throws only UndecidableError, and is not modified", () => {
  const keys = "type $ref $id $schema enum const pattern items properties anyOf required multipleOf nullable".split(
    " ",
  );
  const malformedSchema = fc.dictionary(fc.constantFrom(...keys), fc.oneof(fc.jsonValue(), schema, fc.constant("#")));
  const property = fc.property(malformedSchema, value, (schema, value) => {
    const before = JSON.stringify(schema);
    const keysBefore = Reflect.ownKeys(schema);
    try {
      isRejected(schema, value);
    } catch (error) {
      expect(error).toBeInstanceOf(UndecidableError);
    }
    expect([JSON.stringify(schema), Reflect.ownKeys(schema)]).toEqual([before, keysBefore]);
  });
  fc.assert(property, RUNS);
});

test("a recursive union stays within the budget when its discriminator is the last property", () => {
  const anyOf = [0, 1, 2, 3, 4, 5].map((kind) => ({
    properties: { children: { items: { $ref: "#" } }, kind: { const: kind } },
  }));
  const buildTree = (depth: number, kind: number): object =>
    depth === 0 ? { kind } : { children: [buildTree(depth - 1, kind)], kind: 5 };
  expect([isRejected({ anyOf }, buildTree(20, 5)), isRejected({ anyOf }, buildTree(20, 6))]).toEqual([false, true]);
});

test("a long string stays within the budget under a large bounded repetition", () => {
  expect(isRejected({ pattern: "^.{2,100000}$" }, "a".repeat(90_000))).toBe(false);
  const pattern = "^.{2,5000}$";
  expect([1, 5000, 5001].map((length) => isRejected({ pattern }, "a".repeat(length)))).toEqual([true, false, true]);
});
