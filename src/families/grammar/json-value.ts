// xgrammar allows no escapes in a JSON string with a length bound, so a model could not emit a quote or a newline in one.
// Such a string gets its own EBNF rules, and the objects and arrays that contain it are built as sequences.
import type { Json, JsonObject } from "../../core/json/value.ts";
import { writeJson } from "../../core/json/write.ts";
import { type GrammarBudget, NODE_SIZE } from "./budget.ts";
import { ebnf, type Format, json, literal, oneOf, optional, regex, repeatRange, sequence, tag } from "./formats.ts";
import { buildBoundedStringRules } from "./json-string.ts";
import { asArray, asNumber, getProperties } from "./keywords.ts";
import { SchemaReader } from "./schema.ts";
import { MAX_COUNT } from "./strings.ts";

const HAS_LENGTH = /"m(?:in|ax)Length":/;
const SPACE = regex("[ \\n\\t]*");
const COMMA = regex("[ \\n\\t]*,[ \\n\\t]*");
/** In characters of schema and rules. References and optional properties can expand a small schema many times. */
const MAX_SIZE = 100_000;

/** A JSON value that matches `schema`, which must be self-contained. */
export function buildJsonValue(schema: JsonObject, budget: GrammarBudget): Format {
  if (!HAS_LENGTH.test(writeJson(schema))) return json(schema);
  const builder = new JsonValueBuilder(schema, budget);
  const format = builder.buildValue(schema, []);
  return builder.isOverLimit ? json(schema) : format;
}

/** Falls back to xgrammar's `json_schema` format for any subschema that it cannot express exactly. */
class JsonValueBuilder {
  readonly #reader: SchemaReader;
  readonly #budget: GrammarBudget;
  #remainingSize = MAX_SIZE;

  constructor(root: JsonObject, budget: GrammarBudget) {
    this.#reader = new SchemaReader(root, budget, false);
    this.#budget = budget;
  }

  get isOverLimit(): boolean {
    return this.#remainingSize < 0;
  }

  buildValue(schema: Json, ancestors: Json[]): Format {
    if (this.isOverLimit) return SPACE;
    const selfContained = this.#reader.buildSelfContainedSchema(schema === true ? {} : (schema as JsonObject));
    const text = writeJson(selfContained);
    this.#remainingSize -= text.length;
    if (this.isOverLimit || !HAS_LENGTH.test(text) || ancestors.includes(schema)) return json(selfContained);
    const variants = this.#reader.getVariants(schema);
    if (variants.length === 0) return json(selfContained);
    const path = [...ancestors, schema];
    return oneOf(
      variants.map(
        ({ schema }) => this.#buildVariant(schema, path) ?? json(this.#reader.buildSelfContainedSchema(schema)),
      ),
    );
  }

  #buildVariant(schema: JsonObject, path: Json[]): Format | undefined {
    const hasOnly = (...keywords: string[]): boolean =>
      Object.keys(schema).every((keyword) => keyword === "type" || keywords.includes(keyword));
    if (schema.type === "string" && hasOnly("minLength", "maxLength")) return this.#buildString(schema);
    if (schema.type === "array" && hasOnly("items", "minItems", "maxItems")) return this.#buildArray(schema, path);
    if (schema.type === "object" && hasOnly("properties", "required", "additionalProperties"))
      return this.#buildObject(schema, path);
    return undefined;
  }

  #buildString({ minLength, maxLength }: JsonObject): Format | undefined {
    const count = parseCountRange(minLength, maxLength);
    const rules = count && buildBoundedStringRules(count.min, count.max);
    if (!rules) return undefined;
    this.#remainingSize -= rules.length;
    this.#budget.spend(rules.length);
    return ebnf(rules);
  }

  #buildArray({ items, minItems, maxItems }: JsonObject, path: Json[]): Format | undefined {
    const count = parseCountRange(minItems, maxItems);
    if (!items || !count || count.max === 0) return undefined;
    const remainingItems = repeatRange(
      sequence([COMMA, this.buildValue(items, path)]),
      Math.max(count.min - 1, 0),
      count.max - 1,
    );
    const nonEmptyItems = sequence([this.buildValue(items, path), remainingItems, SPACE]);
    // In a call without a closing tag, as in gpt-oss, xgrammar rejects an unbounded repetition unless a tag ends it.
    return tag("[", sequence([SPACE, count.min > 0 ? nonEmptyItems : optional(nonEmptyItems)]), "]");
  }

  #buildObject(schema: JsonObject, path: Json[]): Format | undefined {
    const properties = getProperties(schema);
    if (schema.additionalProperties || properties.length === 0 || properties.some(([, value]) => !value))
      return undefined;
    const required = new Set(asArray(schema.required));
    const buildMember = ([key, value]: [string, Json]): Format => {
      this.#budget.spend(4 * NODE_SIZE + key.length);
      return sequence([literal(JSON.stringify(key)), regex("[ \\n\\t]*:[ \\n\\t]*"), this.buildValue(value, path)]);
    };
    const buildSubsequentMember = (property: [string, Json]): Format => {
      const format = sequence([COMMA, buildMember(property)]);
      return required.has(property[0]) ? format : optional(format);
    };

    // The first member has no leading comma, and can be any property up to the first required one.
    const bodies: Format[] = [];
    for (const [index, first] of properties.entries()) {
      bodies.push(sequence([buildMember(first), ...properties.slice(index + 1).map(buildSubsequentMember), SPACE]));
      if (required.has(first[0]) || this.isOverLimit) break;
    }
    return sequence([literal("{"), SPACE, required.size > 0 ? oneOf(bodies) : optional(oneOf(bodies)), literal("}")]);
  }
}

/** Returns undefined unless the bounds are non-negative integers in ascending order. */
function parseCountRange(lower: Json | undefined, upper: Json | undefined): { min: number; max: number } | undefined {
  const [min, max] = [asNumber(lower) ?? 0, Math.min(asNumber(upper) ?? MAX_COUNT, MAX_COUNT)];
  if (!Number.isInteger(min) || !Number.isInteger(max) || min < 0 || max < min) return undefined;
  return { min, max: max < MAX_COUNT ? max : Number.POSITIVE_INFINITY };
}
