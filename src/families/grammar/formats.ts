// The building blocks of an xgrammar structural tag.
import type { JsonObject } from "../../core/json/value.ts";

export type Format = JsonObject;

export const literal = (value: string): Format => ({ type: "const_string", value });
export const regex = (pattern: string): Format => ({ type: "regex", pattern });
export const ebnf = (grammar: string): Format => ({ type: "grammar", grammar });
export const anyText = (excludes: string[]): Format => ({ type: "any_text", excludes });
export const json = (schema: JsonObject): Format => ({ type: "json_schema", json_schema: schema });
export const tag = (begin: string, content: Format, end: string): Format => ({ type: "tag", begin, content, end });
export const optional = (content: Format): Format => ({ type: "optional", content });
export const star = (content: Format): Format => ({ type: "star", content });

/** From `min` to `max` times, where `max` may be infinite. */
export function repeatRange(content: Format, min: number, max: number): Format {
  if (max === 0) return literal("");
  if (min === 0 && max === Number.POSITIVE_INFINITY) return star(content);
  return { type: "repeat", min, max: Number.isFinite(max) ? max : -1, content };
}

/** One or more repetitions of the tag `content`, separated by `separator`. */
export function repeatWithSeparator(content: Format, separator: string): Format {
  return { type: "tags_with_separator", tags: [content], separator, at_least_one: true };
}

/** A string that matches `schema`, without quotes or escapes. */
export const rawString = (schema: JsonObject): Format => ({ ...json(schema), style: "qwen_xml" });

export const sequence = (elements: Format[]): Format =>
  combineFormats(
    "sequence",
    elements.filter(({ value }) => value !== ""),
  );
export const oneOf = (elements: Format[]): Format => combineFormats("or", elements);

function combineFormats(type: string, elements: Format[]): Format {
  return elements.length > 1 ? { type, elements } : (elements[0] ?? literal(""));
}
