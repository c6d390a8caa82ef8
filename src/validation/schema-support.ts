// Decides, before anything is generated, whether `SchemaValidator` can apply a schema.

import { resolveReference } from "../core/json/pointer.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";
import { parseRegex } from "./grammar/regex-parser.ts";
import { readNumber } from "./schema-scalars.ts";
import { type StepBudget, UndecidableError } from "./step-budget.ts";

const STEPS_PER_SCHEMA = 50;
const STEPS_PER_ENTRY = 8;
/** Keywords that hold a subschema or a list of them. */
const APPLICATORS = new Set(
  `allOf anyOf oneOf not if then else items prefixItems additionalItems unevaluatedItems contains
  additionalProperties unevaluatedProperties propertyNames`.split(/\s+/),
);
const NAMED_APPLICATORS = new Set(["properties", "patternProperties", "dependentSchemas", "dependencies"]);
const NUMERIC_KEYWORD = /^(?:(?:min|max)(?:imum|Length|Items|Contains|Properties)|multipleOf)$/;

/** Throws an `UndecidableError` that names the first unsupported part. `checkedPatterns` spans a request's schemas. */
export function assertSchemaSupported(root: JsonObject, budget: StepBudget, checkedPatterns: Set<string>): void {
  const schemas = new Set([root]);
  const addSchemas = (values: Json[]): void => {
    budget.spend(STEPS_PER_ENTRY * values.length);
    for (const value of values) if (isJsonObject(value)) schemas.add(value);
  };
  const checkPattern = (pattern: string): void => {
    if (!checkedPatterns.has(pattern)) parseRegex(pattern, "ecmascript", budget);
    checkedPatterns.add(pattern);
  };
  for (const schema of schemas) {
    const keywords = Object.keys(schema);
    budget.spend(STEPS_PER_SCHEMA + STEPS_PER_ENTRY * keywords.length);
    assertStaticReferences(schema);
    for (const keyword of keywords) {
      const value = schema[keyword] as Json;
      if (keyword === "$ref") addSchemas([resolveSchema(value, root, budget)]);
      else if (keyword === "pattern" && typeof value === "string") checkPattern(value);
      else if (APPLICATORS.has(keyword)) addSchemas(Array.isArray(value) ? value : [value]);
      else if (NAMED_APPLICATORS.has(keyword) && isJsonObject(value)) addSchemas(Object.values(value));
      else if (value !== null && readNumber(value) === undefined && NUMERIC_KEYWORD.test(keyword))
        throw new UndecidableError(`\`${keyword}\` is not a number`);
    }
    if (isJsonObject(schema.patternProperties)) Object.keys(schema.patternProperties).forEach(checkPattern);
  }
}

export function assertStaticReferences({ $dynamicRef, $recursiveRef }: JsonObject): void {
  if (($dynamicRef ?? $recursiveRef) !== undefined)
    throw new UndecidableError("`$dynamicRef` and `$recursiveRef` are not supported");
}

export function resolveSchema(reference: Json, root: JsonObject, budget: StepBudget): Json {
  if (typeof reference !== "string") throw new UndecidableError("a `$ref` is not a string");
  budget.spend(2 * reference.length);
  const target = resolveReference(reference, root);
  if (target === undefined) throw new UndecidableError("a `$ref` does not point into the schema");
  return target;
}
