import { resolveReference } from "../core/json/pointer.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";
import { readNumber } from "../validation/schema-scalars.ts";
import { samplePattern } from "./pattern-sample.ts";

/** From this depth only required values are generated, and beyond twice this depth none, so recursion terminates. */
const FULL_DEPTH = 4;
const MAX_VALUES = 2000;

const FORMATS = new Map([
  ["date", "2030-01-01"],
  ["date-time", "2030-01-01T12:00:00Z"],
  ["time", "12:00:00Z"],
  ["duration", "P1D"],
  ["hostname", "example.com"],
  ["ipv4", "192.0.2.1"],
  ["ipv6", "2001:db8::1"],
  ["email", "someone@example.com"],
  ["uri", "https://example.com/"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
]);

/**
 * Generates a value that satisfies a JSON Schema's types, enums, bounds and patterns. Ignores `not`, `if` and
 * `contains`.
 */
export function generateSchemaExample(root: Json): Json {
  let valueCount = 0;

  /** Each `variant` gives another value where the schema allows it, for `uniqueItems`. */
  function buildValue(schema: Json | undefined, depth: number, variant: number): Json {
    if (++valueCount > MAX_VALUES || depth > 2 * FULL_DEPTH) return null;
    if (!isJsonObject(schema)) return "simulated";
    if (schema.const !== undefined) return schema.const;
    if (Array.isArray(schema.enum)) return schema.enum[variant % schema.enum.length] ?? null;
    if (typeof schema.$ref === "string") return buildValue(resolveReference(schema.$ref, root), depth, variant);
    const branches = schema.anyOf ?? schema.oneOf ?? schema.allOf;
    // The base case of a recursive union is usually its last branch.
    if (Array.isArray(branches)) return buildValue(branches.at(depth < FULL_DEPTH ? 0 : -1), depth, variant);

    const type = [schema.type].flat()[0] ?? (schema.properties ? "object" : "string");
    if (type === "object") return buildObject(schema, depth, variant);
    if (type !== "array") return buildScalar(type, schema, variant);
    const tuple = schema.prefixItems ?? schema.items;
    if (Array.isArray(tuple)) return tuple.map((item) => buildValue(item, depth + 1, variant));
    const preferredLength = Math.min(depth < FULL_DEPTH ? 1 : 0, Number(schema.maxItems ?? 1));
    const length = Math.min(MAX_VALUES, Math.max(preferredLength, Number(schema.minItems ?? 0)));
    return Array.from({ length }, (_, index) =>
      buildValue(schema.items, depth + 1, schema.uniqueItems ? index : variant),
    );
  }

  function buildObject({ properties, required }: JsonObject, depth: number, variant: number): Json {
    const members = Object.entries(isJsonObject(properties) ? properties : {});
    const kept = members.filter(([key]) => depth < FULL_DEPTH || (Array.isArray(required) && required.includes(key)));
    return Object.fromEntries(kept.map(([key, member]) => [key, buildValue(member, depth + 1, variant)]));
  }

  return buildValue(root, 0, 0);
}

function buildScalar(type: Json, schema: JsonObject, variant: number): Json {
  if (type === "null") return null;
  if (type === "boolean") return variant % 2 === 0;
  return type === "string" ? buildString(schema, variant) : buildNumber(schema, variant, type === "integer");
}

function buildString({ format, pattern, ...bounds }: JsonObject, variant: number): string {
  const minLength = Math.min(MAX_VALUES, readNumber(bounds.minLength) ?? 0);
  const maxLength = readNumber(bounds.maxLength) ?? Infinity;
  const text =
    FORMATS.get(String(format)) ??
    (typeof pattern === "string" ? samplePattern(pattern, minLength, maxLength) : undefined) ??
    `${variant || ""}simulated`;
  return text.padEnd(minLength, "x").slice(0, maxLength);
}

function buildNumber(schema: JsonObject, variant: number, isInteger: boolean): number {
  const above = readNumber(schema.exclusiveMinimum) ?? -Infinity;
  const below = readNumber(schema.exclusiveMaximum) ?? Infinity;
  const minimum = Math.max(readNumber(schema.minimum) ?? above, above);
  const maximum = Math.min(readNumber(schema.maximum) ?? below, below);
  const step = readNumber(schema.multipleOf) || 1;
  const firstMultiple = Math.max(Math.ceil(minimum / step), Math.floor(above / step) + 1);
  const lastMultiple = Math.min(Math.floor(maximum / step), Math.ceil(below / step) - 1);
  if (firstMultiple > lastMultiple && !isInteger) return (minimum + maximum) / 2;
  return step * Math.min(Math.max(1, firstMultiple) + variant, lastMultiple);
}
