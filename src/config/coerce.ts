// Every scalar of a config file is read as a string, and coerced to the type in the schema. So the version 0731 never
// becomes the number 731, and "600" becomes a number where one is expected. An ambiguous value is left unchanged, for
// validation to reject.
import * as z from "zod";
import { configSchema, UNIT } from "./schema.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

const DECIMAL = /^[-+]?(\d+(_\d+)*(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
/** "1.000" is 1000 in some locales and 1 in others. */
const DOTTED_THOUSANDS = /^\d{1,3}\.\d{3}$/;
const TRUE_PATTERN = /^(true|yes|on)$/i;
const FALSE_PATTERN = /^(false|no|off)$/i;

/** Coerces a parsed file, in which each scalar is a string, or null for an empty value. */
export function coerceConfig(raw: unknown): unknown {
  const schema = z.toJSONSchema(configSchema, { io: "input" });
  if (!isMapping(raw)) return coerceValue(raw, schema);
  // `$schema` is for editors, and is not a config key.
  const { $schema: _, ...config } = raw;
  return coerceValue(config, schema);
}

/** Whether an empty value is equivalent to omitting the key. It is not for `regions`, where omission allows all. */
export function allowsEmptyValue({ type, default: fallback }: JsonSchema): boolean {
  return type === "object" || (type === "array" && fallback !== undefined);
}

function coerceValue(raw: unknown, schema: JsonSchema): unknown {
  if (schema.type === "object") return coerceObject(raw ?? {}, schema);
  if (schema.type === "array") return coerceArray(raw, schema.items as JsonSchema);
  if (typeof raw !== "string") return raw;
  if (schema.type === "number" || schema.type === "integer") return coerceNumber(raw, schema);
  if (schema.type === "boolean" && TRUE_PATTERN.test(raw)) return true;
  if (schema.type === "boolean" && FALSE_PATTERN.test(raw)) return false;
  return raw;
}

function coerceObject(raw: unknown, { properties = {}, additionalProperties }: JsonSchema): unknown {
  if (!isMapping(raw)) return raw;
  const entries = Object.entries(raw).flatMap(([key, value]) => {
    if (additionalProperties) return [[key, coerceValue(value, additionalProperties as JsonSchema)]];
    if (!Object.hasOwn(properties, key)) return [[key, value]];
    const schema = properties[key] as JsonSchema;
    return value === null && allowsEmptyValue(schema) ? [] : [[key, coerceValue(value, schema)]];
  });
  return Object.fromEntries(entries);
}

function coerceArray(raw: unknown, itemSchema: JsonSchema): unknown {
  const isSingle = typeof raw === "string" && /^[^\s,;]+$/.test(raw);
  const list = isSingle ? [raw] : raw;
  return Array.isArray(list) ? list.map((element) => coerceValue(element, itemSchema)) : list;
}

function coerceNumber(raw: string, schema: JsonSchema): number | string {
  const [, prefix, digits = "", suffix] = /^(\$)?(.*?) ?([%$s])?$/.exec(raw.trim()) ?? [];
  const hasOtherUnit = [prefix, suffix].some((unit) => unit && unit !== schema[UNIT]);
  const isAmbiguous = schema.type === "integer" && DOTTED_THOUSANDS.test(digits);
  return DECIMAL.test(digits) && !hasOtherUnit && !isAmbiguous ? Number(digits.replaceAll("_", "")) : raw;
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
