import { getMember } from "../core/json/pointer.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";
import { Matcher } from "./grammar/matcher.ts";
import { parseRegex } from "./grammar/regex-parser.ts";
import { findCountViolation, findNumberViolation, findStringViolation, readNumber } from "./schema-scalars.ts";
import { assertStaticReferences, resolveSchema } from "./schema-support.ts";
import { type StepBudget, UndecidableError } from "./step-budget.ts";

const MAX_DEPTH = 512;
/** A longer string gets its own matcher, which skips counting in a repetition such as `.{0,100000}`. */
const MAX_SHARED_MATCHER_TEXT_LENGTH = 4096;
const STEPS_PER_SCHEMA = 20;
const STEPS_PER_MEMBER = 9;
const TYPES = new Set<Json>(["null", "boolean", "integer", "number", "string", "array", "object"]);
const NO_ITEMS: Json[] = [];

interface Violation {
  keyword: string;
  /** The keys and indexes that lead to the invalid value. */
  path: (string | number)[];
}

/** The keys or indexes that a schema has evaluated. They are tracked only below an `unevaluated…` keyword. */
type Evaluated = Set<string | number> | undefined;

/**
 * Validates values against one JSON Schema, of draft 4 to 2020-12, and charges all work to a budget. A malformed keyword
 * is ignored. Libraries run `pattern` on a backtracking engine and cannot be interrupted, so none is used here.
 */
export class SchemaValidator {
  readonly #root: JsonObject;
  readonly #budget: StepBudget;
  /** Up to draft 7, the siblings of `$ref` are ignored. */
  readonly #ignoresRefSiblings: boolean;
  readonly #targets = new Map<JsonObject, Json>();
  readonly #matchers = new Map<string, Matcher>();
  readonly #enums = new Map<Json[], Set<string>>();
  #depth = 0;

  constructor(root: JsonObject, budget: StepBudget) {
    this.#root = root;
    this.#budget = budget;
    this.#ignoresRefSiblings =
      typeof root.$schema === "string" && root.$schema.startsWith("http://json-schema.org/draft-0");
  }

  /** The first violation in `value`, which comes from `JSON.parse`. Throws an `UndecidableError` if it cannot tell. */
  findViolation(value: Json): Violation | undefined {
    this.#depth = 0;
    return this.#validate(this.#root, value, undefined);
  }

  /** Adds to `outerEvaluated` only if `value` is valid. */
  #validate(schema: Json | undefined, value: Json, outerEvaluated: Evaluated): Violation | undefined {
    this.#budget.spend(schema === undefined ? 0 : STEPS_PER_SCHEMA);
    if (!isJsonObject(schema)) return createViolation(schema === false ? "false" : undefined);
    // OpenAPI's keyword, which tool schemas often have.
    if (value === null && schema.nullable === true) return undefined;
    assertStaticReferences(schema);
    assertDepth(++this.#depth);
    const isTracked = outerEvaluated || (schema.unevaluatedProperties ?? schema.unevaluatedItems) !== undefined;
    const evaluated: Evaluated = isTracked ? new Set() : undefined;
    let violation = this.#validateReference(schema, value, evaluated);
    if (schema.$ref === undefined || !this.#ignoresRefSiblings) {
      violation ??=
        createViolation(this.#findValueViolation(schema, value)) ?? this.#validateComposition(schema, value, evaluated);
      if (Array.isArray(value)) violation ??= this.#validateArray(schema, value, evaluated);
      else if (isJsonObject(value)) violation ??= this.#validateObject(schema, value, evaluated);
    }
    this.#depth--;
    if (evaluated) this.#budget.spend(STEPS_PER_MEMBER * (1 + evaluated.size));
    if (evaluated && !violation) for (const key of evaluated) outerEvaluated?.add(key);
    return violation;
  }

  #validateReference(schema: JsonObject, value: Json, evaluated: Evaluated): Violation | undefined {
    if (schema.$ref === undefined) return undefined;
    const target = this.#targets.get(schema) ?? resolveSchema(schema.$ref, this.#root, this.#budget);
    this.#targets.set(schema, target);
    return this.#validate(target, value, evaluated);
  }

  #findValueViolation(schema: JsonObject, value: Json): string | undefined {
    const { type, enum: choices, const: constant, pattern } = schema;
    if (Array.isArray(type)) this.#budget.spend(type.length);
    if (type !== undefined && !(Array.isArray(type) ? type.some((name) => hasType(value, name)) : hasType(value, type)))
      return "type";
    if (constant !== undefined && !this.#isEqual(constant, value)) return "const";
    if (Array.isArray(choices) && !this.#getEnum(choices).has(this.#canonicalize(value))) return "enum";
    if (typeof value === "number") return findNumberViolation(schema, value);
    if (typeof value !== "string") return undefined;
    const keyword = findStringViolation(schema, value, this.#budget);
    return keyword ?? (typeof pattern === "string" && !this.#testPattern(pattern, value) ? "pattern" : undefined);
  }

  #validateComposition(schema: JsonObject, value: Json, evaluated: Evaluated): Violation | undefined {
    const { allOf, anyOf, oneOf, not } = schema;
    const isValid = (branch: Json): boolean => !this.#validate(branch, value, evaluated);
    for (const branch of readList(allOf)) {
      const violation = this.#validate(branch, value, evaluated);
      if (violation) return violation;
    }
    // Every valid branch contributes to `evaluated`, so tracking rules out a short circuit.
    if (Array.isArray(anyOf) && !(evaluated ? anyOf.filter(isValid).length > 0 : anyOf.some(isValid)))
      return createViolation("anyOf");
    if (Array.isArray(oneOf) && oneOf.filter(isValid).length !== 1) return createViolation("oneOf");
    if ((not === true || isJsonObject(not)) && !this.#validate(not, value, undefined)) return createViolation("not");
    if (schema.if === undefined) return undefined;
    return this.#validate(isValid(schema.if) ? schema.then : schema.else, value, evaluated);
  }

  #validateArray(schema: JsonObject, items: Json[], evaluated: Evaluated): Violation | undefined {
    const keyword = findCountViolation(items.length, schema.minItems, schema.maxItems, "Items");
    if (keyword) return createViolation(keyword);
    if (schema.uniqueItems === true && new Set(items.map((item) => this.#canonicalize(item))).size < items.length)
      return createViolation("uniqueItems");
    // Before 2020-12, a tuple is a list of `items`.
    const isLegacyTuple = Array.isArray(schema.items);
    const prefix = readList(isLegacyTuple ? schema.items : schema.prefixItems);
    const rest = isLegacyTuple ? schema.additionalItems : schema.items;
    const { contains, minContains = 1, maxContains } = schema;
    let containedCount = 0;
    this.#budget.spend(items.length);
    for (const [index, item] of items.entries()) {
      const isContained = contains !== undefined && !this.#validate(contains, item, undefined);
      if (isContained) containedCount++;
      const isEvaluated = isContained || evaluated?.has(index);
      const itemSchema = prefix[index] ?? rest ?? (isEvaluated ? undefined : schema.unevaluatedItems);
      if (isContained) evaluated?.add(index);
      const violation = this.#validateMember(itemSchema, index, item, evaluated);
      if (violation) return violation;
    }
    const isMiscounted = contains !== undefined && findCountViolation(containedCount, minContains, maxContains, "");
    return createViolation(isMiscounted ? "contains" : undefined);
  }

  #validateObject(schema: JsonObject, object: JsonObject, evaluated: Evaluated): Violation | undefined {
    const keys = Object.keys(object);
    this.#budget.spend(STEPS_PER_MEMBER * keys.length);
    const keyword = findCountViolation(keys.length, schema.minProperties, schema.maxProperties, "Properties");
    if (keyword) return createViolation(keyword);
    if (!this.#hasKeys(object, schema.required)) return createViolation("required");
    let violation: Violation | undefined;
    for (const name of ["dependentRequired", "dependentSchemas", "dependencies"]) {
      if (schema[name] === undefined) continue;
      this.#budget.spend(STEPS_PER_MEMBER * keys.length);
      for (const key of keys) {
        const dependency = getMember(schema[name], key);
        if (!this.#hasKeys(object, dependency)) return createViolation(name);
        violation ??= this.#validate(dependency, object, evaluated);
      }
    }
    // Scalars first, so that a union's discriminator rejects a branch before its subtrees are validated. Otherwise a
    // recursive union takes exponential time.
    for (const isContainerPass of [false, true]) {
      for (const key of keys) {
        const value = object[key] as Json;
        if (isContainer(value) === isContainerPass) violation ??= this.#validateProperty(schema, key, value, evaluated);
      }
    }
    return violation;
  }

  #validateProperty(schema: JsonObject, key: string, value: Json, evaluated: Evaluated): Violation | undefined {
    const { properties, patternProperties, additionalProperties, unevaluatedProperties } = schema;
    if (this.#validate(schema.propertyNames, key, undefined)) return createViolation("propertyNames");
    const declared = getMember(properties, key);
    let isAdditional = declared === undefined;
    let violation = this.#validateMember(declared, key, value, evaluated);
    if (isJsonObject(patternProperties)) {
      for (const pattern of Object.keys(patternProperties)) {
        if (!this.#testPattern(pattern, key)) continue;
        isAdditional = false;
        violation ??= this.#validateMember(patternProperties[pattern], key, value, evaluated);
      }
    }
    if (!isAdditional) return violation;
    const fallback = additionalProperties ?? (evaluated?.has(key) ? undefined : unevaluatedProperties);
    return this.#validateMember(fallback, key, value, evaluated);
  }

  #validateMember(
    schema: Json | undefined,
    key: string | number,
    value: Json,
    evaluated: Evaluated,
  ): Violation | undefined {
    if (schema === undefined) return undefined;
    evaluated?.add(key);
    const violation = this.#validate(schema, value, undefined);
    if (violation) this.#budget.spend(STEPS_PER_MEMBER);
    violation?.path.unshift(key);
    return violation;
  }

  #hasKeys(object: JsonObject, keys: Json | undefined): boolean {
    this.#budget.spend(2 * readList(keys).length);
    return readList(keys).every((key) => typeof key !== "string" || Object.hasOwn(object, key));
  }

  #testPattern(pattern: string, text: string): boolean {
    this.#budget.spend(STEPS_PER_SCHEMA + pattern.length / 64);
    const createMatcher = (maxTextLength: number): Matcher =>
      new Matcher(parseRegex(pattern, "ecmascript", this.#budget), "search", this.#budget, maxTextLength);
    if (text.length > MAX_SHARED_MATCHER_TEXT_LENGTH) return createMatcher(text.length).test(text);
    const matcher = this.#matchers.get(pattern) ?? createMatcher(MAX_SHARED_MATCHER_TEXT_LENGTH);
    this.#matchers.set(pattern, matcher);
    return matcher.test(text);
  }

  #isEqual(constant: Json, value: Json): boolean {
    if (isContainer(value) && isContainer(constant)) return this.#canonicalize(constant) === this.#canonicalize(value);
    if (typeof value === "string") this.#budget.spend(value.length / 64);
    return (readNumber(constant) ?? constant) === value;
  }

  #getEnum(choices: Json[]): Set<string> {
    const set = this.#enums.get(choices) ?? new Set(choices.map((choice) => this.#canonicalize(choice)));
    this.#enums.set(choices, set);
    return set;
  }

  /** Text that is the same exactly for equal values, whatever their key order or number format. */
  #canonicalize(value: Json, depth = 0): string {
    assertDepth(depth);
    let text: string;
    if (Array.isArray(value)) text = `[${value.map((item) => this.#canonicalize(item, depth + 1))}]`;
    else if (isJsonObject(value)) {
      const keys = Object.keys(value);
      this.#budget.spend(4 * STEPS_PER_MEMBER * keys.length);
      text = `{${keys.sort().map((key) => `${JSON.stringify(key)}:${this.#canonicalize(value[key] as Json, depth + 1)}`)}}`;
    } else text = typeof value === "string" ? JSON.stringify(value) : String(readNumber(value) ?? value);
    this.#budget.spend(STEPS_PER_SCHEMA + text.length / 4);
    return text;
  }
}

function createViolation(keyword: string | undefined): Violation | undefined {
  return keyword === undefined ? undefined : { keyword, path: [] };
}

function isContainer(value: Json): boolean {
  return Array.isArray(value) || isJsonObject(value);
}

function readList(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : NO_ITEMS;
}

function hasType(value: Json, type: Json): boolean {
  if (type === "integer") return Number.isInteger(value);
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value) || !TYPES.has(type);
}

function assertDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new UndecidableError(`values or references are nested over ${MAX_DEPTH} levels deep`);
}
