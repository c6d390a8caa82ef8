/** The subset of Jinja's filters and tests that chat templates use. */

import { getOwnProperty } from "../core/json/own-property.ts";
import type { RenderBudget } from "./budget.ts";
import { getItem, STRING_METHODS } from "./members.ts";
import { OPERATORS } from "./operators.ts";
import { toJson, toPlainString, toText, toTexts } from "./serialize.ts";
import { concatText, getString, isText, joinTexts, splitText } from "./text.ts";
import {
  compareValues,
  type Dict,
  defineMethod,
  getEntries,
  getItems,
  getLength,
  isDict,
  isFloat,
  isNumber,
  isTruthy,
  type Method,
  toFloat,
  toNumber,
  type Value,
} from "./values.ts";

type Filter = Method<Value>;
type Test = (budget: RenderBudget, value: Value, argument?: Value) => boolean;

const isCollection: Test = (_, value) => value === undefined || isText(value) || Array.isArray(value) || isDict(value);

const TESTS: Record<string, Test> = {
  defined: (_, value) => value !== undefined,
  undefined: (_, value) => value === undefined,
  none: (_, value) => value === null,
  true: (_, value) => value === true,
  false: (_, value) => value === false,
  boolean: (_, value) => typeof value === "boolean",
  number: (_, value) => isNumber(value),
  integer: (_, value) => isNumber(value) && typeof value !== "boolean" && !isFloat(value),
  float: (_, value) => isFloat(value),
  odd: (_, value) => toNumber(value) % 2 !== 0,
  even: (_, value) => toNumber(value) % 2 === 0,
  string: (_, value) => isText(value),
  mapping: (_, value) => isDict(value),
  iterable: isCollection,
  sequence: isCollection,
  callable: (_, value) => typeof value === "function",
  equalto: OPERATORS["=="],
  eq: OPERATORS["=="],
  "==": OPERATORS["=="],
  ne: OPERATORS["!="],
  "!=": OPERATORS["!="],
  in: OPERATORS.in,
};

/** `getItems`, charging one step per item for the caller's iteration. */
function iterateItems(budget: RenderBudget, value: Value): Value[] {
  const items = getItems(budget, value);
  budget.spend(items.length);
  return items;
}

/** Resolves a dotted attribute `path`, such as `function.name`. */
function resolvePath(budget: RenderBudget, value: Value, path: Value): Value {
  const keys = path == null ? [] : toPlainString(budget, path).split(".");
  return keys.reduce((parent, key) => getItem(budget, parent, /^\d+$/.test(key) ? Number(key) : key), value);
}

function getSortKey(budget: RenderBudget, value: Value, caseSensitive: Value): Value {
  return isText(value) && !isTruthy(budget, caseSensitive) ? getString(value).toLowerCase() : value;
}

function sortItems(budget: RenderBudget, value: Value, reverse: Value, caseSensitive?: Value, path?: Value): Value[] {
  const getKey = (item: Value): Value => getSortKey(budget, resolvePath(budget, item, path), caseSensitive);
  const direction = isTruthy(budget, reverse) ? -1 : 1;
  return iterateItems(budget, value).toSorted((a, b) => compareValues(budget, getKey(a), getKey(b)) * direction);
}

function defineSelectFilter(expected: boolean, byAttribute: boolean): Filter {
  return (budget, value, args) => {
    const [path, testName, argument] = byAttribute ? args : [null, ...args];
    const test: Test = testName === undefined ? isTruthy : getTest(toPlainString(budget, testName));
    return iterateItems(budget, value).filter(
      (item) => test(budget, resolvePath(budget, item, path), argument) === expected,
    );
  };
}

function mapItems(budget: RenderBudget, value: Value, [filterName, ...args]: Value[], kwargs: Dict): Value {
  return iterateItems(budget, value).map((item) =>
    filterName === undefined
      ? applyDefault(budget, resolvePath(budget, item, kwargs.attribute), kwargs.default)
      : getFilter(toPlainString(budget, filterName))(budget, item, args, kwargs),
  );
}

function applyDefault(budget: RenderBudget, value: Value, defaultValue: Value, replacesFalsy?: Value): Value {
  return value === undefined || (isTruthy(budget, replacesFalsy) && !isTruthy(budget, value)) ? defaultValue : value;
}

function indentLines(
  budget: RenderBudget,
  value: Value,
  width: Value = 4,
  first: Value = false,
  blank: Value = false,
): Value {
  const indentation = toText(budget, isText(width) ? width : OPERATORS["*"](budget, " ", width));
  const lines = splitText(budget, toText(budget, value), "\n").map((line, index) => {
    const isIndented = index === 0 ? isTruthy(budget, first) : isTruthy(budget, blank) || isTruthy(budget, line);
    return isIndented ? concatText(budget, indentation, line) : line;
  });
  return joinTexts(budget, lines, "\n");
}

function defineNumberFilter(convert: (number: number) => Value): Filter {
  return defineMethod(["default"], (budget, value, defaultValue = convert(0)) => {
    const number = isNumber(value) ? toNumber(value) : Number(toPlainString(budget, value).trim() || Number.NaN);
    return Number.isFinite(number) ? convert(number) : defaultValue;
  });
}

function defineStringFilter(methodName: keyof typeof STRING_METHODS): Filter {
  return (budget, value, args, kwargs) => STRING_METHODS[methodName](budget, toText(budget, value), args, kwargs);
}

const defaultFilter = defineMethod<Value>(
  ["default_value", "boolean"],
  (budget, value, defaultValue = "", replacesFalsy) => applyDefault(budget, value, defaultValue, replacesFalsy),
);

const itemsFilter = (budget: RenderBudget, value: Value): Value => (isDict(value) ? getEntries(budget, value) : []);

const FILTERS: Record<string, Filter> = {
  tojson: defineMethod(["ensure_ascii", "indent", "separators", "sort_keys"], toJson),
  string: toText,
  safe: toText,
  trim: defineStringFilter("strip"),
  upper: defineStringFilter("upper"),
  lower: defineStringFilter("lower"),
  title: defineStringFilter("title"),
  capitalize: defineStringFilter("capitalize"),
  replace: defineStringFilter("replace"),
  indent: defineMethod(["width", "first", "blank"], indentLines),
  int: defineNumberFilter(Math.trunc),
  float: defineNumberFilter(toFloat),
  abs: (budget, value) => (toNumber(value) < 0 ? OPERATORS["-"](budget, 0, value) : value),
  default: defaultFilter,
  d: defaultFilter,
  length: getLength,
  count: getLength,
  list: getItems,
  first: (budget, value) => getItems(budget, value)[0],
  last: (budget, value) => getItems(budget, value).at(-1),
  min: (budget, value) => sortItems(budget, value, false)[0],
  max: (budget, value) => sortItems(budget, value, true)[0],
  reverse(budget, value) {
    const reversed = iterateItems(budget, value).toReversed();
    return isText(value) ? joinTexts(budget, toTexts(budget, reversed), "") : reversed;
  },
  items: itemsFilter,
  sort: defineMethod(["reverse", "case_sensitive", "attribute"], sortItems),
  dictsort: defineMethod(["case_sensitive", "by", "reverse"], (budget, value, caseSensitive, by, reverse) =>
    sortItems(
      budget,
      itemsFilter(budget, value),
      reverse,
      caseSensitive,
      toPlainString(budget, by) === "value" ? 1 : 0,
    ),
  ),
  unique(budget, value) {
    const seen = new Set<string>();
    return iterateItems(budget, value).filter(
      (item) => seen.size < seen.add(toPlainString(budget, [getSortKey(budget, item, false)])).size,
    );
  },
  join: defineMethod(["d", "attribute"], (budget, value, separator, path) => {
    const texts = iterateItems(budget, value).map((item) => toText(budget, resolvePath(budget, item, path)));
    return joinTexts(budget, texts, toText(budget, separator));
  }),
  map: mapItems,
  select: defineSelectFilter(true, false),
  reject: defineSelectFilter(false, false),
  selectattr: defineSelectFilter(true, true),
  rejectattr: defineSelectFilter(false, true),
};

/** Throws if `table` has no entry for `name`. */
export function getBuiltin<Entry>(table: Record<string, Entry>, kind: string, name: string): Entry {
  const entry = getOwnProperty(table, name);
  if (entry === undefined) throw new Error(`the ${kind} "${name}" is not supported`);
  return entry;
}

export function getFilter(name: string): Filter {
  return getBuiltin(FILTERS, "filter", name);
}

export function getTest(name: string): Test {
  return getBuiltin(TESTS, "test", name);
}
