// JSON Schemas with arbitrary keyword combinations, and with references that are deep, cyclic, branching or unresolvable.
import * as fc from "fast-check";
import { fromOrderedEntries, type Json, type JsonObject } from "../../../src/core/json/value.ts";
import { buildObjectArbitrary, edgeCaseKey, edgeCaseNumber, edgeCaseText, edgeCaseValue, nestValue } from "./values.ts";

const type = fc.constantFrom("object", "array", "string", "integer", "number", "boolean", "null");
const reference = fc.constantFrom(
  ...["#", "#/$defs/a", "#/$defs/a", "#/$defs/b", "#/$defs/b", "#/properties/a", "#/$defs", "#/$defs/a/anyOf/0"],
  ...["#/$defs/__proto__", "#/constructor", "#/type", "#/%", "#anchor", "other.json", ""],
);
const name = fc.oneof(fc.constantFrom("a", "b"), edgeCaseKey);
const pattern = fc.constantFrom("^a+$", "(a+)+$", "(", "\\p{L}", "[\ud800]", "a{99999999}", "(?=a)", "");
const buildShortArray = <Item>(item: fc.Arbitrary<Item>) => fc.array(item, { maxLength: 3 });
const buildKeywordEntry = (keywords: string, value: fc.Arbitrary<Json>) =>
  fc.tuple(fc.constantFrom(...keywords.split(" ")), value);

const recursive = fc.letrec<{ schema: Json; keywords: JsonObject }>((tie) => ({
  schema: fc.oneof(
    { maxDepth: 3, depthSize: "large" },
    fc.oneof(fc.record({ type }), fc.record({ $ref: reference }), fc.boolean()),
    { weight: 2, arbitrary: tie("keywords") },
  ),
  keywords: buildShortArray(
    fc.oneof(
      buildKeywordEntry("type", fc.oneof(type, buildShortArray(type))),
      buildKeywordEntry("$ref", reference),
      buildKeywordEntry("allOf anyOf oneOf prefixItems items", buildShortArray(tie("schema"))),
      buildKeywordEntry("items additionalProperties propertyNames contains not if then else", tie("schema")),
      buildKeywordEntry("properties properties dependentSchemas", buildObjectArbitrary(name, tie("schema"))),
      buildKeywordEntry("patternProperties", buildObjectArbitrary(pattern, tie("schema"))),
      buildKeywordEntry("required", buildShortArray(name)),
      buildKeywordEntry("enum", buildShortArray(edgeCaseValue)),
      buildKeywordEntry("pattern format $id", fc.oneof(pattern, edgeCaseText)),
      buildKeywordEntry(
        "minimum maximum exclusiveMinimum multipleOf minLength maxLength minItems maxItems",
        edgeCaseNumber,
      ),
      buildKeywordEntry("const default type properties required enum anyOf $ref $defs", edgeCaseValue),
    ),
  ).map(fromOrderedEntries),
}));

const WRAPPERS: ((inner: Json) => JsonObject)[] = [
  (inner) => ({ type: "object", properties: { a: inner } }),
  (inner) => ({ type: "array", items: inner }),
  (inner) => ({ anyOf: [inner, { type: "null" }] }),
  (inner) => ({ allOf: [inner], required: ["a"] }),
];

const deepSchema = fc
  .tuple(recursive.schema, fc.nat(70), fc.constantFrom(...WRAPPERS))
  .map(([schema, depth, wrap]) => nestValue(schema, depth, wrap));

const BRANCH_BUILDERS: ((next: Json) => JsonObject)[] = [
  (next) => ({ anyOf: [next, next] }),
  (next) => ({ oneOf: [next, next], minLength: 1 }),
  (next) => ({ allOf: [next, next] }),
  (next) => ({ allOf: [{ anyOf: [next, { type: "object" }] }, { anyOf: [next, { required: ["a"] }] }] }),
  (next) => ({ type: "object", properties: { a: next, b: next }, required: ["a", "b"] }),
];

/** Each definition references the next twice, so a traversal without memoization takes exponential time. */
const referenceChain = fc
  .tuple(fc.nat(40), fc.constantFrom(...BRANCH_BUILDERS), recursive.schema)
  .map(([chainLength, buildBranch, last]): JsonObject => {
    const buildDefinition = (index: number): Json =>
      index === chainLength ? last : buildBranch({ $ref: `#/$defs/${index + 1}` });
    const $defs = Object.fromEntries(
      Array.from({ length: chainLength + 1 }, (_, index) => [index, buildDefinition(index)]),
    );
    return { type: "object", properties: { a: { $ref: "#/$defs/0" } }, $defs };
  });

const objectSchema = fc.record({
  type: fc.constant("object"),
  properties: fc.record({ a: fc.oneof(recursive.schema, recursive.schema, deepSchema), b: recursive.schema }),
  required: fc.subarray(["a", "b"]),
  $defs: fc.record({ a: recursive.schema, b: recursive.schema }),
});

export const schemaArbitrary: fc.Arbitrary<JsonObject> = fc.oneof(
  { weight: 4, arbitrary: objectSchema },
  fc.tuple(objectSchema, recursive.keywords).map(([{ $defs }, keywords]) => ({ $defs, ...keywords })),
  referenceChain,
);
