/** Attribute access (`.`), subscripts (`[]`), and the methods of Python's strings and dicts. */

import { getOwnProperty } from "../core/json/own-property.ts";
import type { RenderBudget } from "./budget.ts";
import { toPlainString, toText, toTexts } from "./serialize.ts";
import {
  concatText,
  findText,
  getString,
  isText,
  joinTexts,
  mapSpans,
  matchesAtOffset,
  sliceText,
  splitText,
  stripText,
  type Text,
  WHITESPACE,
} from "./text.ts";
import {
  createRange,
  type Dict,
  defineMethod,
  getEntries,
  getItems,
  getLength,
  isDict,
  type Method,
  Namespace,
  resolveSliceBounds,
  toNumber,
  type Value,
} from "./values.ts";

const WORD = new RegExp(`[^${WHITESPACE}]+`, "g");

function defineStripMethod(side: "start" | "end" | "both"): Method<Text> {
  return defineMethod(["chars"], (budget, text, chars) => {
    const characters = chars == null ? WHITESPACE : toPlainString(budget, chars);
    return stripText(budget, text, side === "end" ? "" : characters, side === "start" ? "" : characters);
  });
}

function defineCaseMethod(transform: (span: string) => string): Method<Text> {
  return (budget, text) => {
    budget.spendOnCharacters(getString(text).length);
    return mapSpans(budget, text, transform);
  };
}

/** `startswith` and `endswith` take one string or a tuple of strings. */
function getAffixes(budget: RenderBudget, value: Value): Text[] {
  return toTexts(budget, Array.isArray(value) ? value : [value]);
}

function capitalizeWord(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();
}

function splitWords(budget: RenderBudget, text: Text, maxSplits: number): Text[] {
  const words: Text[] = [];
  for (const { 0: word, index } of getString(text).matchAll(WORD)) {
    budget.spend(4);
    if (words.length === maxSplits) return [...words, sliceText(budget, text, index)];
    words.push(sliceText(budget, text, index, index + word.length));
  }
  return words;
}

/** Supports only the fields `{}` and `{0}`, which are all that chat templates use. */
function formatText(budget: RenderBudget, text: Text, args: Value[]): Text {
  let offset = 0;
  let nextArgIndex = 0;
  let output: Text = "";
  for (const { 0: field, 1: name, index } of getString(text).matchAll(/\{\{|\}\}|\{([^{}]*)\}/g)) {
    if (name && !/^\d+$/.test(name)) throw new Error("format() supports only positional fields");
    const replacement =
      name === undefined ? sliceText(budget, text, index, index + 1) : args[name ? Number(name) : nextArgIndex++];
    output = joinTexts(budget, [output, sliceText(budget, text, offset, index), toText(budget, replacement)], "");
    offset = index + field.length;
  }
  return concatText(budget, output, sliceText(budget, text, offset));
}

export const STRING_METHODS = {
  strip: defineStripMethod("both"),
  lstrip: defineStripMethod("start"),
  rstrip: defineStripMethod("end"),
  startswith: (budget, text, [prefixes]) =>
    getAffixes(budget, prefixes).some((prefix) => matchesAtOffset(budget, text, prefix, 0)),
  endswith: (budget, text, [suffixes]) =>
    getAffixes(budget, suffixes).some((suffix) =>
      matchesAtOffset(budget, text, suffix, getString(text).length - getString(suffix).length),
    ),
  split: defineMethod(["sep", "maxsplit"], (budget, text, separator, maxSplits = -1) =>
    separator == null
      ? splitWords(budget, text, toNumber(maxSplits))
      : splitText(budget, text, toText(budget, separator), toNumber(maxSplits)),
  ),
  replace: defineMethod(["old", "new", "count"], (budget, text, old, replacement, count) => {
    const parts = splitText(budget, text, toText(budget, old), toNumber(count ?? -1));
    return joinTexts(budget, parts, toText(budget, replacement));
  }),
  find(budget, text, [substring]) {
    const offset = findText(budget, text, toText(budget, substring));
    return offset < 0 ? offset : getLength(budget, getString(text).slice(0, offset));
  },
  count: (budget, text, [substring]) => splitText(budget, text, toText(budget, substring)).length - 1,
  join: (budget, text, [items]) => joinTexts(budget, toTexts(budget, getItems(budget, items)), text),
  format: formatText,
  upper: defineCaseMethod((span) => span.toUpperCase()),
  lower: defineCaseMethod((span) => span.toLowerCase()),
  title: defineCaseMethod((span) => span.replace(/\p{L}+/gu, capitalizeWord)),
  capitalize: defineCaseMethod(capitalizeWord),
} satisfies Record<string, Method<Text>>;

const DICT_METHODS: Record<string, Method<Dict>> = {
  get(budget, dict, [key, defaultValue = null]) {
    const name = toPlainString(budget, key);
    return Object.hasOwn(dict, name) ? dict[name] : defaultValue;
  },
  items: getEntries,
  keys: getItems,
  values: (budget, dict) => getEntries(budget, dict).map(([, member]) => member),
};

function bindMethod<Self>(methods: Record<string, Method<Self>>, name: string, self: Self): Value {
  const method = getOwnProperty(methods, name);
  return method && ((budget, args, kwargs) => method(budget, self, args, kwargs));
}

/** `getAttribute` for a `name` known at compile time. Most names are not dict methods, and skip that lookup. */
export function createAttributeGetter(name: string): (value: Value) => Value {
  if (getOwnProperty(DICT_METHODS, name)) return (value) => getAttribute(value, name);
  return (value) => (isDict(value) ? getOwnProperty(value, name) : getAttribute(value, name));
}

/** `value.name`. A method takes precedence over a dict entry. */
function getAttribute(value: Value, name: string): Value {
  if (isDict(value)) return bindMethod(DICT_METHODS, name, value) ?? getOwnProperty(value, name);
  if (isText(value)) return bindMethod<Text>(STRING_METHODS, name, value);
  return value instanceof Namespace ? value.members.get(name) : undefined;
}

/** `value[key]`. A dict entry takes precedence over a method. */
export function getItem(budget: RenderBudget, value: Value, key: Value): Value {
  if (isDict(value)) {
    const name = toPlainString(budget, key);
    if (Object.hasOwn(value, name)) return value[name];
  }
  if (isText(key)) return getAttribute(value, getString(key));
  if (typeof key !== "number") return undefined;
  if (Array.isArray(value)) return value.at(key);
  return (isText(value) && getSlice(budget, value, key, key + 1 || null, null)) || undefined;
}

export function getSlice(budget: RenderBudget, value: Value, start: Value, stop: Value, stride: Value): Value {
  const step = toNumber(stride ?? 1);
  if (isText(value) && step === 1) {
    const [from, to] = resolveSliceBounds(getLength(budget, value), start, stop, step);
    return sliceText(budget, value, toUtf16Offset(getString(value), from), toUtf16Offset(getString(value), to));
  }
  const items = getItems(budget, value);
  const [from, to] = resolveSliceBounds(items.length, start, stop, step);
  budget.spend((to - from) / 8);
  const slice = step === 1 ? items.slice(from, to) : createRange(budget, from, to, step).map((index) => items[index]);
  return isText(value) ? joinTexts(budget, toTexts(budget, slice), "") : slice;
}

/** Python indexes strings by code point, and JavaScript by UTF-16 code unit. */
function toUtf16Offset(text: string, codePointIndex: number): number {
  let offset = codePointIndex;
  for (const { index } of text.matchAll(/[\u{10000}-\u{10ffff}]/gu)) {
    if (index >= offset) break;
    offset++;
  }
  return offset;
}
