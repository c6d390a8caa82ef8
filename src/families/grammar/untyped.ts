/*
 * If a tag carries no type, the splitter parses `123` as a number whenever the schema allows any number. Under
 * "a string, or a number of at least 500", the string "123" would arrive as an invalid number, so it is excluded.
 */

import { tryParseJson } from "../../core/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/json/value.ts";
import { getJsonTypes, getNonStringTypes } from "../../splitter/tool-call-parser/argument-types.ts";
import { type GrammarBudget, NODE_SIZE } from "./budget.ts";
import { anyText, type Format, oneOf, regex, sequence } from "./formats.ts";
import { asArray, assertsOnlyType, hasRefOrCombinator } from "./keywords.ts";
import type { Variant } from "./schema.ts";
import { buildStringValue } from "./strings.ts";

/** The keyword literals of each type, in JSON and in Python. */
const KEYWORD_LITERALS: Record<string, string[]> = {
  null: ["null", "None"],
  boolean: ["true", "false", "True", "False"],
};
/** The first characters of the other types' values, as character class bodies. */
const FIRST_CHARACTERS: Record<string, string> = { integer: "0-9\\-", number: "0-9\\-", array: "\\[", object: "{" };
const WHITESPACE = "\\t\\n\\r\\u000b\\u000c ";
/** Text that starts like a number but is not one, such as `1st`, `12 Elm`, `2026-01` or `1.2.`. */
const NOT_A_NUMBER = `[0-9\\-][0-9.]*([^0-9.eE<${WHITESPACE}]| +[^<${WHITESPACE}])|[0-9]+\\.[0-9]+\\.`;

/** For each argument name, the types other than string that the splitter would parse its value as. */
export function createTypeLookup(root: JsonObject, budget: GrammarBudget): (key: string) => string[] {
  // Under a root with references or unions, one lookup can read all of them. Otherwise it reads only its own property.
  const lookupCost = hasRefOrCombinator(root) ? measureBranches(root) : 0;
  const cache = new Map<string, string[]>();
  return (key) => {
    if (!cache.has(key)) {
      budget.spend(lookupCost);
      cache.set(key, getNonStringTypes(root, key));
    }
    return cache.get(key) as string[];
  };
}

/** The cost of reading every list item and reference in `value`. */
function measureBranches(value: Json): number {
  if (Array.isArray(value)) return value.reduce((sum: number, item) => sum + NODE_SIZE + measureBranches(item), 0);
  if (!isJsonObject(value)) return 0;
  const ownCost = typeof value.$ref === "string" ? 4 * (NODE_SIZE + value.$ref.length) : 0;
  return Object.values(value).reduce((sum: number, member) => sum + measureBranches(member), ownCost);
}

/** The `parsedTypes` for which `variants` does not accept every value. */
export function getExcludedTypes(parsedTypes: string[], variants: Variant[]): string[] {
  const unconstrainedTypes = variants.filter(({ schema }) => assertsOnlyType(schema)).map(({ schema }) => schema.type);
  return parsedTypes.filter(
    (type) => !unconstrainedTypes.includes(type) && !(type === "integer" && unconstrainedTypes.includes("number")),
  );
}

/** A string that matches `schema` and does not parse as any of `types`. Undefined if there is none. */
export function buildUnambiguousString(types: string[], schema: JsonObject, terminators: string[]): Format | undefined {
  const keywords = types.flatMap((type) => KEYWORD_LITERALS[type] ?? []);
  if (schema.enum) {
    const safe = asArray(schema.enum).filter((choice) => !parsesAsType(types, keywords, String(choice).trim()));
    return safe.length > 0 ? buildStringValue({ enum: safe }, terminators) : undefined;
  }
  const initials = [
    ...types.map((type) => FIRST_CHARACTERS[type] ?? ""),
    ...keywords.map((keyword) => keyword.charAt(0)),
  ];
  const plain = buildStringValue(schema, terminators, WHITESPACE + initials.join(""));
  return assertsOnlyType(schema) ? oneOf([plain, ...buildNearMatches(types, keywords, terminators)]) : plain;
}

/** Strings that start like a value of `types`, but then end early or diverge from it. */
function buildNearMatches(types: string[], keywords: string[], terminators: string[]): Format[] {
  const steps = keywords.flatMap((keyword) =>
    [...keyword].map((next, index) => ({ stem: keyword.slice(0, index), next })).slice(1),
  );
  const heads = [
    ...steps.map(({ stem, next }) => `${stem}[^${next}<]`),
    ...keywords.map((keyword) => `${keyword} *[^<${WHITESPACE}]`),
    ...(types.includes("integer") || types.includes("number") ? [NOT_A_NUMBER] : []),
  ];
  const rest = anyText([...new Set([...terminators, ...terminators.map((terminator) => terminator.trimStart())])]);
  return [
    ...(heads.length > 0 ? [sequence([regex(heads.join("|")), rest])] : []),
    ...(steps.length > 0 ? [regex(steps.map(({ stem }) => stem).join("|"))] : []),
  ];
}

function parsesAsType(types: string[], keywords: string[], text: string): boolean {
  const value = tryParseJson(text);
  return keywords.includes(text) || (value !== undefined && getJsonTypes(value).some((type) => types.includes(type)));
}
