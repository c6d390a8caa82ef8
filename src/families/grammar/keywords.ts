// JSON Schema keywords, and their normalization to the forms that xgrammar enforces.
import {
  ExactNumber,
  fromOrderedEntries,
  getOrderedEntries,
  isJsonObject,
  type Json,
  type JsonObject,
} from "../../core/json/value.ts";
import { measureJson } from "../../core/json/write.ts";

/** Keywords whose subschemas apply to the same value as their parent. */
export const COMBINATOR_KEYWORDS = ["allOf", "anyOf", "oneOf"];
/** Keywords whose value is a schema or an array of schemas. */
export const SUBSCHEMA_KEYWORDS = [
  ...COMBINATOR_KEYWORDS,
  "items",
  "prefixItems",
  "additionalItems",
  "contains",
  "additionalProperties",
  "unevaluatedItems",
  "unevaluatedProperties",
  "propertyNames",
  "not",
  "if",
  "then",
  "else",
];
/** Keywords whose value maps names to schemas. */
export const SCHEMA_MAP_KEYWORDS = ["properties", "patternProperties"];
export const DEFINITION_KEYWORDS = ["$defs", "definitions"];
/** Keywords that do not affect which values are valid. */
const ANNOTATION_KEYWORDS = [
  ...DEFINITION_KEYWORDS,
  "$schema",
  "$id",
  "$comment",
  "title",
  "description",
  "default",
  "examples",
];

/** The size of what copying `schema` reads or retains, excluding the contents of its subschemas. */
export function measureTopLevel(schema: JsonObject, valueSize: number): number {
  // An object in a subschema position is measured when it is visited. Any other value there is retained unchanged.
  const measureSlot = (slot: Json | undefined): number =>
    isJsonObject(slot) ? valueSize : measureJson(slot, valueSize);
  let size = 0;
  for (const keyword in schema) {
    const value = schema[keyword];
    size += 2 * valueSize + keyword.length;
    if (ANNOTATION_KEYWORDS.includes(keyword)) continue;
    // `isNever` reads inside `not`, even where that subschema is never visited.
    if (SUBSCHEMA_KEYWORDS.includes(keyword) && keyword !== "not") {
      for (const slot of Array.isArray(value) ? value : [value]) size += measureSlot(slot);
    } else if (SCHEMA_MAP_KEYWORDS.includes(keyword) && isJsonObject(value)) {
      for (const name in value) size += name.length + measureSlot(value[name]);
    } else {
      size += measureJson(value, valueSize);
    }
  }
  return size;
}

export function asArray(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function asNumber(value: Json | undefined): number | undefined {
  if (value instanceof ExactNumber) return value.toJSON();
  return typeof value === "number" ? value : undefined;
}

export function getProperties({ properties }: JsonObject): [string, Json][] {
  return isJsonObject(properties) ? getOrderedEntries(properties) : [];
}

/** The schema's `properties`, followed by the `required` keys that `properties` omits. */
export function getKnownProperties(schema: JsonObject): Map<string, Json> {
  const properties = new Map(getProperties(schema));
  for (const key of asArray(schema.required)) {
    if (typeof key === "string" && !properties.has(key)) properties.set(key, schema.additionalProperties ?? true);
  }
  return properties;
}

/** zod 3 emits `{ not: {} }` for the `undefined` branch of an optional value. xgrammar treats it as any value. */
export function isNever(schema: Json): boolean {
  return schema === false || (isJsonObject(schema) && isJsonObject(schema.not) && !hasMembers(schema.not));
}

export function assertsOnlyType(schema: JsonObject): boolean {
  return Object.keys(schema).every((keyword) => keyword === "type" || ANNOTATION_KEYWORDS.includes(keyword));
}

export function hasRefOrCombinator(schema: Json): boolean {
  if (!isJsonObject(schema)) return false;
  return typeof schema.$ref === "string" || COMBINATOR_KEYWORDS.some((keyword) => Array.isArray(schema[keyword]));
}

/** Whether `schema` is a conjunction (of its own keywords and other schemas, or of several), or has a never branch. */
export function isCompound(schema: Json): boolean {
  if (!isJsonObject(schema)) return false;
  if (!hasRefOrCombinator(schema)) return false;
  if (Array.isArray(schema.allOf) || asArray(schema.anyOf).some(isNever) || asArray(schema.oneOf).some(isNever))
    return true;
  return Object.keys(schema).filter((key) => !ANNOTATION_KEYWORDS.includes(key)).length > 1;
}

/** The bounds that both schemas set and that are tighter in `a`. */
export function getTighterBounds(a: JsonObject, b: JsonObject): JsonObject {
  const tighter = Object.keys(a).filter((keyword) => {
    const [first, second] = [asNumber(a[keyword]), asNumber(b[keyword])];
    if (first === undefined || second === undefined) return false;
    return /^(min|exclusiveMin)/.test(keyword) ? first > second : /^(max|exclusiveMax)/.test(keyword) && first < second;
  });
  return fromOrderedEntries(tighter.map((keyword) => [keyword, a[keyword] as Json]));
}

/** The values of `const` or `enum`, if the schema has either. */
export function getEnumValues(schema: JsonObject): Json[] | undefined {
  if (schema.const !== undefined) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

/** The intersection of `type` and of `enum`, where both schemas have them. Undefined if an intersection is empty. */
export function intersectTypesAndEnums(a: JsonObject, b: JsonObject): JsonObject | undefined {
  const shared: JsonObject = {};
  if (a.type !== undefined && b.type !== undefined) {
    const [first, second] = [new Set([a.type].flat()), new Set([b.type].flat())];
    const allowsType = (type: Json, types: Set<Json>): boolean =>
      types.has(type) || (type === "integer" && types.has("number"));
    const types = [...new Set([...first, ...second])].filter(
      (type) => allowsType(type, first) && allowsType(type, second),
    );
    if (types.length === 0) return undefined;
    shared.type = types.length > 1 ? types : (types[0] as Json);
  }
  const [firstValues, secondValues] = [getEnumValues(a), getEnumValues(b)];
  if (firstValues && secondValues) {
    // `JSON.stringify` rather than `writeJson`, so that 1.0 equals 1.
    const allowed = new Set(firstValues.map((value) => JSON.stringify(value)));
    shared.enum = secondValues.filter((value) => allowed.has(JSON.stringify(value)));
    if (shared.enum.length === 0) return undefined;
  }
  return shared;
}

/** Copies `schema` with `replace` applied to each subschema, and without annotation keywords. */
export function mapSubschemas(schema: JsonObject, replace: (inner: Json) => Json): JsonObject {
  const mapKeywordValue = (keyword: string, value: Json): Json => {
    if (SUBSCHEMA_KEYWORDS.includes(keyword)) return Array.isArray(value) ? value.map(replace) : replace(value);
    if (!SCHEMA_MAP_KEYWORDS.includes(keyword) || !isJsonObject(value)) return value;
    return fromOrderedEntries(getOrderedEntries(value).map(([name, inner]) => [name, replace(inner)]));
  };
  const members = getOrderedEntries(schema).filter(([keyword]) => !ANNOTATION_KEYWORDS.includes(keyword));
  return fromOrderedEntries(members.map(([keyword, value]) => [keyword, mapKeywordValue(keyword, value)]));
}

/** Works around xgrammar, which allows no whitespace in a constant object or array, and ignores undescribed `required` keys. */
export function normalizeSchema(original: JsonObject): JsonObject {
  const schema = anchorPattern(convertTupleItems(original));
  const values = getEnumValues(schema) ?? [];
  if (values.some(hasMembers)) return { anyOf: values.map(buildConstSchema) };
  const properties = getKnownProperties(schema);
  if (properties.size === getProperties(schema).length) return schema;
  // If a schema has `properties`, xgrammar defaults `additionalProperties` to false.
  const additional: JsonObject = schema.properties ? {} : { additionalProperties: true };
  return { ...additional, ...schema, properties: fromOrderedEntries([...properties]) };
}

/** Before draft 2020-12, a tuple was an array in `items`, which xgrammar rejects. */
function convertTupleItems(schema: JsonObject): JsonObject {
  if (!Array.isArray(schema.items)) return schema;
  const { items, additionalItems = false, ...rest } = schema;
  return { ...rest, prefixItems: items, items: additionalItems };
}

/** Text that can terminate neither a JSON string nor an argument tag. */
const PADDING = '[^"\\\\<\\u0000-\\u001f]*';

/** `pattern` may match any substring, but xgrammar matches the whole string: `^https://` would allow only "https://". */
function anchorPattern(schema: JsonObject): JsonObject {
  const { pattern } = schema;
  if (typeof pattern !== "string" || pattern.startsWith("(?i)")) return schema;
  // The closing bracket is optional, or each unclosed `[` would rescan the rest of the pattern.
  const operators = pattern.replace(/\\.|\[(?:\\.|[^\]\\]+)*\]?/gs, "");
  const [before, after] = ["^", "$"].map((anchor) => (operators.includes(anchor) ? "" : PADDING));
  if (!before && !after) return schema;
  const inner = pattern.slice(pattern.startsWith("^") ? 1 : 0, !after && /[^\\]\$$/.test(pattern) ? -1 : undefined);
  return { ...schema, pattern: `^${before}(${inner})${after}$` };
}

function hasMembers(value: Json): boolean {
  return (Array.isArray(value) || isJsonObject(value)) && Object.keys(value).length > 0;
}

function buildConstSchema(value: Json): JsonObject {
  if (!hasMembers(value)) return { const: value };
  if (Array.isArray(value)) {
    return { type: "array", prefixItems: value.map(buildConstSchema), items: false, minItems: value.length };
  }
  const members = getOrderedEntries(value as JsonObject);
  const properties = fromOrderedEntries(members.map(([key, member]) => [key, buildConstSchema(member)]));
  return { type: "object", properties, required: members.map(([key]) => key), additionalProperties: false };
}
