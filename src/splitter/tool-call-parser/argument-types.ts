import { getMember, resolveReference } from "../../core/json/pointer.ts";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../../core/json/value.ts";

const TYPES = ["null", "boolean", "integer", "number", "array", "object", "string"];

/** The limit on subschemas and enum values visited for one request's tools. A typical argument takes fewer than 10. */
const MAX_STEPS = 50_000;

type SpendSteps = (steps: number) => void;

class StepLimitError extends Error {}

const typesByTools = new WeakMap<object, ArgumentTypes>();

/** Returns the instance for `tools`, which all of a request's choices share. */
export function getArgumentTypes(tools: object): ArgumentTypes {
  const types = typesByTools.get(tools) ?? new ArgumentTypes();
  typesByTools.set(tools, types);
  return types;
}

/** Caches the types of tools' arguments, and bounds the work of finding them. */
export class ArgumentTypes {
  readonly #cache = new Map<JsonObject, Map<string, string[]>>();
  #stepCount = 0;

  /** Returns the types allowed for `key`. After `MAX_STEPS`, an uncached argument is treated as having no schema. */
  getAllowed(parameters: JsonObject | undefined, key: string): string[] {
    if (!parameters) return TYPES;
    const byKey = this.#cache.get(parameters) ?? new Map<string, string[]>();
    this.#cache.set(parameters, byKey);
    if (!byKey.has(key) && this.#stepCount <= MAX_STEPS) {
      try {
        byKey.set(key, findAllowedTypes(parameters, key, this.#spendSteps));
      } catch (error) {
        if (!(error instanceof StepLimitError)) throw error;
      }
    }
    return byKey.get(key) ?? TYPES;
  }

  readonly #spendSteps: SpendSteps = (steps) => {
    this.#stepCount += steps;
    if (this.#stepCount > MAX_STEPS) throw new StepLimitError();
  };
}

export function getNonStringTypes(parameters: JsonObject, key: string, spendSteps: SpendSteps = () => {}): string[] {
  return findAllowedTypes(parameters, key, spendSteps).filter((type) => type !== "string");
}

/** Returns the types that `parameters` allows for the argument `key`: all types if it has no schema. */
function findAllowedTypes(parameters: JsonObject, key: string, spendSteps: SpendSteps): string[] {
  const schemas = collectAlternatives([parameters], parameters, spendSteps).flatMap(
    ({ properties, additionalProperties }) => {
      const schema = getMember(properties, key) ?? additionalProperties;
      return isJsonObject(schema) ? [schema] : [];
    },
  );
  if (schemas.length === 0) return TYPES;
  const allowed = collectAlternatives(schemas, parameters, spendSteps, getDeclaredTypes).flatMap(
    (schema) =>
      getDeclaredTypes(schema, spendSteps) ?? (getBranches(schema, parameters, spendSteps).length > 0 ? [] : TYPES),
  );
  return TYPES.filter((type) => allowed.includes(type));
}

/** Returns every JSON Schema type that `value` satisfies. */
export function getJsonTypes(value: Json): string[] {
  if (typeof value === "number" || value instanceof ExactNumber) {
    return Number.isInteger(value instanceof ExactNumber ? value.toJSON() : value) ? ["integer", "number"] : ["number"];
  }
  if (value === null) return ["null"];
  return [Array.isArray(value) ? "array" : typeof value];
}

/** Returns `schemas` and all schemas reachable through `$ref` and combinators, each once, even with cycles. */
function collectAlternatives(
  schemas: JsonObject[],
  root: JsonObject,
  spendSteps: SpendSteps,
  isResolved?: (schema: JsonObject, spendSteps: SpendSteps) => unknown,
): JsonObject[] {
  const found = new Set(schemas);
  for (const schema of found) {
    if (!isResolved?.(schema, spendSteps))
      for (const branch of getBranches(schema, root, spendSteps)) found.add(branch);
  }
  return [...found];
}

function getBranches(
  { $ref, anyOf, oneOf, allOf }: JsonObject,
  root: JsonObject,
  spendSteps: SpendSteps,
): JsonObject[] {
  spendSteps(
    1 + countItems(anyOf) + countItems(oneOf) + countItems(allOf) + (typeof $ref === "string" ? $ref.length / 16 : 0),
  );
  return [typeof $ref === "string" ? resolveReference($ref, root) : undefined, anyOf, oneOf, allOf]
    .flat()
    .filter(isJsonObject);
}

function getDeclaredTypes(
  { type, enum: enumValues, const: constant, not }: JsonObject,
  spendSteps: SpendSteps,
): Json[] | undefined {
  const negatedKeys = isJsonObject(not) ? Object.keys(not) : undefined;
  spendSteps(1 + countItems(negatedKeys) + countItems(type ?? enumValues) / 4);
  // zod 3 represents an omitted optional value as `not: {}`.
  if (negatedKeys?.length === 0) return [];
  if (type !== undefined) return [type].flat();
  if (constant !== undefined) return getJsonTypes(constant);
  return Array.isArray(enumValues) ? enumValues.flatMap(getJsonTypes) : undefined;
}

function countItems(value: Json | undefined): number {
  return Array.isArray(value) ? value.length : 0;
}
