/*
 * Grammars for a tool call's arguments. xgrammar's own styles for tagged arguments are not used: they let a tag's type
 * disagree with its value, so a strict integer can arrive as a string, and they reject undeclared keys such as `-i`.
 * Older builds also lack the styles of DeepSeek V4.1 and Kimi K3.
 */
import type { Tool } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json/value.ts";
import { type GrammarBudget, NODE_SIZE } from "./budget.ts";
import { type Format, json, literal, oneOf, optional, sequence, star, tag } from "./formats.ts";
import { buildJsonValue } from "./json-value.ts";
import { asArray, getKnownProperties } from "./keywords.ts";
import { estimateCompileCost, SchemaReader, type Variant } from "./schema.ts";
import { buildStringValue, buildUndeclaredKey } from "./strings.ts";
import { type ArgumentTags, type CallSyntax, formatKey, getKeySuffix } from "./syntax.ts";
import { buildUnambiguousString, createTypeLookup, getExcludedTypes } from "./untyped.ts";

type ArgumentSyntax = CallSyntax["arguments"];

/** Accepts any well-formed arguments. */
export function buildUnconstrainedArguments(syntax: ArgumentSyntax, budget: GrammarBudget): Format {
  if (syntax === "json") return json({ type: "object" });
  const reader = new SchemaReader({}, budget);
  // If tags carry no type, any value is valid as a string.
  const variants = reader.getVariants(isUntyped(syntax) ? { type: "string" } : true);
  return star(
    buildArgument(syntax, buildUndeclaredKey([], budget), buildValueAlternatives(syntax, reader, variants, [])),
  );
}

/** Accepts the arguments that the tool's schema allows, in the order of its `properties`. */
export function buildStrictArguments(
  syntax: ArgumentSyntax,
  budget: GrammarBudget,
  { name, parameters = {} }: Tool,
): Format {
  const reader = new SchemaReader(parameters, budget);
  const getParsedTypes = createTypeLookup(parameters, budget);
  const alternatives = reader
    .getVariants(parameters)
    .filter(({ type }) => type === "object")
    .map(({ schema }) => {
      if (syntax === "json") return buildJsonArguments(reader, schema);
      budget.spendOnCompilation(estimateCompileCost(schema));
      return buildTaggedArguments(syntax, reader, schema, getParsedTypes);
    })
    .filter((alternative) => alternative !== undefined);
  if (alternatives.length === 0)
    throw createBadRequestError("tools", `No arguments can satisfy the schema of the strict tool "${name}".`);
  return oneOf(alternatives);
}

/** Returns undefined if a required argument is unsatisfiable. */
function buildJsonArguments(reader: SchemaReader, schema: JsonObject): Format | undefined {
  const required = new Set(asArray(schema.required));
  const isSatisfiable = [...getKnownProperties(schema)].every(
    ([key, property]) => !required.has(key) || reader.getVariants(property).length > 0,
  );
  return isSatisfiable ? buildJsonValue(reader.buildSelfContainedSchema(schema), reader.budget) : undefined;
}

/** Returns undefined if a required argument is unsatisfiable. */
function buildTaggedArguments(
  tags: ArgumentTags,
  reader: SchemaReader,
  schema: JsonObject,
  getParsedTypes: (key: string) => string[],
): Format | undefined {
  const required = new Set(asArray(schema.required));
  const properties = getKnownProperties(schema);
  const buildValuesForKey = (key: string, variants: Variant[]): Format[] => {
    const isAmbiguous = isUntyped(tags) && variants.some(({ type }) => type === "string");
    return buildValueAlternatives(
      tags,
      reader,
      variants,
      isAmbiguous ? getExcludedTypes(getParsedTypes(key), variants) : [],
    );
  };

  const elements: Format[] = [];
  for (const [key, property] of properties) {
    const values = buildValuesForKey(key, reader.getVariants(property));
    if (values.length === 0 && required.has(key)) return undefined;
    if (values.length === 0) continue;
    const argument = buildArgument(tags, literal(formatKey(tags, key)), values);
    elements.push(required.has(key) ? argument : optional(argument));
  }
  const additionalValues = buildValuesForKey("", reader.getVariants(schema.additionalProperties ?? false));
  const declared = [...properties.keys()].map((key) => formatKey(tags, key));
  if (additionalValues.length > 0)
    elements.push(star(buildArgument(tags, buildUndeclaredKey(declared, reader.budget), additionalValues)));
  return sequence(elements);
}

function isUntyped({ afterKey }: ArgumentTags): boolean {
  return typeof afterKey === "string";
}

function buildArgument({ beforeKey }: ArgumentTags, key: Format, values: Format[]): Format {
  return sequence([literal(beforeKey), key, oneOf(values)]);
}

/** One alternative for each variant, covering what follows the key: the type, the value and the closing tag. */
function buildValueAlternatives(
  tags: ArgumentTags,
  reader: SchemaReader,
  variants: Variant[],
  excludedTypes: string[],
): Format[] {
  return variants.flatMap(({ type, schema }) => {
    const body = buildValueBody(
      { type, schema: reader.buildSelfContainedSchema(schema) },
      tags.stringEnds,
      excludedTypes,
      reader.budget,
    );
    return body ? [tag(getKeySuffix(tags, type), body, tags.close)] : [];
  });
}

function buildValueBody(
  { type, schema }: Variant,
  terminators: string[],
  excludedTypes: string[],
  budget: GrammarBudget,
): Format | undefined {
  if (type !== "string") return buildJsonValue(schema, budget);
  // Excluding other types, or enforcing `minLength`, takes several patterns. Each enum value is also parsed as JSON.
  if (excludedTypes.length > 0) budget.spend((2 + asArray(schema.enum).length) * 24 * NODE_SIZE);
  else if (schema.minLength) budget.spend(24 * NODE_SIZE);
  return excludedTypes.length > 0
    ? buildUnambiguousString(excludedTypes, schema, terminators)
    : buildStringValue(schema, terminators);
}
