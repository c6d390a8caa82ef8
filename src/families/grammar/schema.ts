import { resolveReference } from "../../core/json/pointer.ts";
import {
  ExactNumber,
  fromOrderedEntries,
  getOrderedEntries,
  isJsonObject,
  type Json,
  type JsonObject,
} from "../../core/json/value.ts";
import { type GrammarBudget, NODE_SIZE } from "./budget.ts";
import {
  asArray,
  getEnumValues,
  getProperties,
  getTighterBounds,
  hasRefOrCombinator,
  intersectTypesAndEnums,
  isCompound,
  isNever,
  mapSubschemas,
  measureTopLevel,
  normalizeSchema,
} from "./keywords.ts";

const JSON_TYPES = ["string", "number", "boolean", "null", "object", "array"] as const;

export type JsonType = (typeof JSON_TYPES)[number];

export function getJsonType(value: Json): JsonType {
  if (value === null) return "null";
  if (value instanceof ExactNumber) return "number";
  return Array.isArray(value) ? "array" : (typeof value as JsonType);
}

/** One alternative of a schema: a single type, with no top-level reference or union. */
export interface Variant {
  type: JsonType;
  schema: JsonObject;
}

const MAX_EXPANSION_DEPTH = 64;
/** The fixed cost of copying, merging or expanding one schema. */
const SCHEMA_SIZE = 4 * NODE_SIZE;

/** Splits a schema into variants by type, because each argument of a call is a tag that names the type of its value. */
export class SchemaReader {
  readonly budget: GrammarBudget;
  readonly #root: JsonObject;
  readonly #chargesCompilation: boolean;

  /** `chargesCompilation` is false for a `root` returned by `buildSelfContainedSchema`, which has already charged it. */
  constructor(root: JsonObject, budget: GrammarBudget, chargesCompilation = true) {
    this.#chargesCompilation = chargesCompilation;
    this.#root = root;
    this.budget = budget;
  }

  getVariants(schema: Json): Variant[] {
    return this.#expandBranches(schema, []).flatMap((branch) => {
      const variants = splitByType(branch);
      this.budget.spend(
        variants.length * SCHEMA_SIZE + (variants.length > 1 ? variants.length * measureSchema(branch) : 0),
      );
      return variants;
    });
  }

  /**
   * Returns a copy of `schema` that xgrammar enforces, with all of its reference targets in its own `$defs`.
   * xgrammar ignores `allOf` and the siblings of a reference or a union, so those are expanded into a union of merges.
   */
  buildSelfContainedSchema(schema: JsonObject): JsonObject {
    const names = new Map<Json, string>();
    const createReference = (target: Json): JsonObject => {
      if (!names.has(target)) names.set(target, `d${names.size}`);
      return { $ref: `#/$defs/${names.get(target)}` };
    };
    // A compound schema is emitted as a reference, because its expansion may contain itself.
    const copySubschema = (inner: Json): Json => (isCompound(inner) ? createReference(inner) : copy(inner));
    const copy = (inner: Json): Json => {
      if (!isJsonObject(inner)) return inner;
      this.budget.spend(measureSchema(inner));
      if (isCompound(inner)) return this.#buildUnion(this.#expandBranches(inner, []).map(copy));
      if (typeof inner.$ref === "string") return createReference(this.#resolveTarget(inner.$ref));
      const normalized = normalizeSchema(inner);
      if (this.#chargesCompilation) this.budget.spendOnCompilation(estimateCompileCost(normalized));
      return mapSubschemas(normalized, copySubschema);
    };
    const topLevel = copy(schema) as JsonObject;
    // `copy` adds to `names` during this iteration, until every reference has been followed.
    const definitions: JsonObject = {};
    for (const [target, name] of names) definitions[name] = copy(target);
    return names.size > 0 ? fromOrderedEntries([...getOrderedEntries(topLevel), ["$defs", definitions]]) : topLevel;
  }

  #buildUnion(anyOf: Json[]): JsonObject {
    return anyOf.length > 0 ? { anyOf } : this.budget.reject("has a subschema that no value can satisfy");
  }

  #expandBranches(schema: Json, ancestors: JsonObject[]): JsonObject[] {
    this.budget.spend(NODE_SIZE);
    if (isNever(schema)) return [];
    if (!isJsonObject(schema)) return [{}];
    // A union that contains itself gains no branches from the recursion.
    if (ancestors.includes(schema)) return [];
    if (ancestors.length > MAX_EXPANSION_DEPTH)
      this.budget.reject(`has references nested more than ${MAX_EXPANSION_DEPTH} levels deep`);
    this.budget.spend(measureSchema(schema));
    const { $ref, allOf, anyOf, oneOf, $defs: _, definitions: __, ...topLevel } = schema;
    if (!hasRefOrCombinator(schema)) return [topLevel];
    const path = [...ancestors, schema];
    const expandSubschema = (inner: Json): JsonObject[] => this.#expandBranches(inner, path);
    const conditions = [
      ...(typeof $ref === "string" ? [expandSubschema(this.#resolveTarget($ref))] : []),
      ...asArray(allOf).map(expandSubschema),
      ...[anyOf, oneOf].filter(Array.isArray).map((union) => union.flatMap(expandSubschema)),
    ];
    return conditions.reduce(
      (all, next) => all.flatMap((a) => next.flatMap((b) => this.#mergeSchemas(a, b))),
      [topLevel],
    );
  }

  /**
   * Intersects types, enums, items, properties, required keys and bounds. For any other keyword in both schemas, `b`
   * takes precedence. Returns an empty array if they have no type or enum value in common.
   */
  #mergeSchemas(a: JsonObject, b: JsonObject): JsonObject[] {
    this.budget.spend(measureSchema(a) + measureSchema(b));
    const shared = intersectTypesAndEnums(a, b);
    if (!shared) return [];
    const merged = { ...a, ...b, ...getTighterBounds(a, b), ...shared };
    if (isJsonObject(a.items) && isJsonObject(b.items)) merged.items = intersectSchemas(a.items, b.items);
    if (a.properties && b.properties) merged.properties = mergeProperties(a, b);
    if (a.required && b.required) merged.required = [...asArray(a.required), ...asArray(b.required)];
    return [merged];
  }

  #resolveTarget(reference: string): Json {
    this.budget.spend(SCHEMA_SIZE * (reference.includes("%") ? 8 : 1) + 4 * reference.length);
    const target = resolveReference(reference, this.#root);
    return target ?? this.budget.reject(`has an unresolvable $ref "${reference}"`);
  }
}

/** If `second` has a reference or combinator it replaces `first`, or merging two recursive schemas would not terminate. */
function intersectSchemas(first: Json | undefined, second: Json): Json {
  return first === undefined || hasRefOrCombinator(second) ? second : { allOf: [first, second] };
}

function mergeProperties(a: JsonObject, b: JsonObject): JsonObject {
  const merged = new Map(getProperties(a));
  for (const [key, second] of getProperties(b)) merged.set(key, intersectSchemas(merged.get(key), second));
  return fromOrderedEntries([...merged]);
}

/** The cost of processing the top level of `schema`. */
function measureSchema(schema: JsonObject): number {
  return SCHEMA_SIZE + measureTopLevel(schema, NODE_SIZE);
}

/** xgrammar emits a rule for each way to skip optional properties, and again for each property count that it tracks. */
export function estimateCompileCost(schema: JsonObject): number {
  if (schema.properties === undefined) return 0;
  const required = new Set(asArray(schema.required));
  const keys = getProperties(schema).map(([key]) => key);
  const optionalCount = keys.filter((key) => !required.has(key)).length;
  const isCounted = schema.minProperties !== undefined || schema.maxProperties !== undefined;
  return optionalCount * keys.length * (isCounted ? keys.length : 1);
}

function splitByType(schema: JsonObject): Variant[] {
  const declaredTypes = schema.type === undefined ? inferTypes(schema) : [schema.type].flat();
  const values = getEnumValues(schema);
  return JSON_TYPES.flatMap((type): Variant[] => {
    const name = type === "number" && !declaredTypes.includes(type) ? "integer" : type;
    if (!declaredTypes.includes(name)) return [];
    if (!values) return [{ type, schema: { ...schema, type: name } }];
    const allowed = values.filter((value) => getJsonType(value) === type);
    return allowed.length > 0 ? [{ type, schema: { enum: allowed } }] : [];
  });
}

function inferTypes({ properties, items }: JsonObject): readonly Json[] {
  if (properties) return ["object"];
  return items ? ["array"] : JSON_TYPES;
}
