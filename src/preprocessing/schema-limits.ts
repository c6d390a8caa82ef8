import { createBadRequestError } from "../core/errors.ts";
import { MAX_REFERENCE_LENGTH, resolveReference } from "../core/json/pointer.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";
import { writeJson } from "../core/json/write.ts";
import {
  COMBINATOR_KEYWORDS,
  DEFINITION_KEYWORDS,
  hasRefOrCombinator,
  SCHEMA_MAP_KEYWORDS,
  SUBSCHEMA_KEYWORDS,
} from "../families/grammar/keywords.ts";

const MAX_DEPTH = 32;
const MAX_SUBSCHEMAS = 10_000;
/** Above this many characters of enum values, xgrammar takes seconds to compile a schema. */
const MAX_ENUM_LENGTH = 100_000;

const MAP_KEYWORDS = [...SCHEMA_MAP_KEYWORDS, ...DEFINITION_KEYWORDS];
const CHILD_KEYWORDS = [...SUBSCHEMA_KEYWORDS, ...MAP_KEYWORDS];

/** Throws a 400 for a schema that a cluster could not enforce, or that could crash its grammar compiler. */
export function validateSchemaLimits(root: JsonObject, param: string, subject: string): void {
  const reject = (reason: string): never => {
    throw createBadRequestError(param, `${subject} ${reason}.`);
  };
  const targets = new Map<string, Json>();
  const resolveTargets = ({ $ref }: JsonObject): JsonObject[] => {
    if (typeof $ref !== "string") return [];
    if ($ref.length > MAX_REFERENCE_LENGTH)
      reject(`has a $ref of ${$ref.length} characters; the limit is ${MAX_REFERENCE_LENGTH}`);
    const target = targets.get($ref) ?? resolveReference($ref, root) ?? reject(`has an unresolvable $ref "${$ref}"`);
    targets.set($ref, target);
    return isJsonObject(target) ? [target] : [];
  };

  const depths = new Map([[root, 1]]);
  let enumLength = 0;
  for (const [schema, depth] of depths) {
    if (schema.enum) enumLength += writeJson(schema.enum).length;
    if (enumLength > MAX_ENUM_LENGTH) reject(`has more than ${MAX_ENUM_LENGTH} characters of enum values`);
    if (depth > MAX_DEPTH) reject(`is nested more than ${MAX_DEPTH} levels deep`);
    if (depths.size > MAX_SUBSCHEMAS) reject(`has more than ${MAX_SUBSCHEMAS} subschemas`);
    for (const child of [...getSubschemas(schema, CHILD_KEYWORDS), ...resolveTargets(schema)]) {
      if (!depths.has(child)) depths.set(child, depth + 1);
    }
  }

  // A cycle of only references and combinators is left recursion: the grammar would never consume a character.
  const visited = new Set<JsonObject>();
  const checkRecursion = (schema: JsonObject, depth: number): void => {
    if (visited.has(schema)) return;
    if (depth > MAX_DEPTH)
      reject(
        `has a cycle, or a chain of more than ${MAX_DEPTH}, of $ref, allOf, anyOf or oneOf that describes no value`,
      );
    for (const next of [...getSubschemas(schema, COMBINATOR_KEYWORDS), ...resolveTargets(schema)])
      checkRecursion(next, depth + 1);
    visited.add(schema);
  };
  for (const schema of depths.keys()) if (hasRefOrCombinator(schema)) checkRecursion(schema, 0);
}

function getSubschemas(schema: JsonObject, keywords: string[]): JsonObject[] {
  const children: JsonObject[] = [];
  for (const keyword in schema) {
    if (!keywords.includes(keyword)) continue;
    const value = schema[keyword];
    const isMap = MAP_KEYWORDS.includes(keyword) && isJsonObject(value);
    for (const child of isMap ? Object.values(value) : Array.isArray(value) ? value : [value]) {
      if (isJsonObject(child)) children.push(child);
    }
  }
  return children;
}
