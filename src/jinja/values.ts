/** Template values: parsed JSON, used without copying, with Python's semantics. */

import { getOwnProperty } from "../core/json/own-property.ts";
import { ExactNumber, fromOrderedEntries, getOrderedEntries, type JsonObject } from "../core/json/value.ts";
import { compareCodePoints } from "../core/json/write.ts";
import type { RenderBudget } from "./budget.ts";
import { getSpans, getString, isText, type Text, TrustedString } from "./text.ts";

export type Value = undefined | null | boolean | number | ExactNumber | Text | Value[] | Dict | Namespace | Callable;

export interface Dict {
  [key: string]: Value;
}

export type Callable = (budget: RenderBudget, args: Value[], kwargs: Dict) => Value;

/** A method of `self`, or a filter applied to it. */
export type Method<Self> = (budget: RenderBudget, self: Self, args: Value[], kwargs: Dict) => Value;

/** The same limit as in Jinja's sandbox. */
const MAX_RANGE_LENGTH = 100_000;

/** The only value that a template can mutate. */
export class Namespace {
  readonly members: Map<string, Value>;

  constructor(members: [string, Value][]) {
    this.members = new Map(members);
  }
}

export function isDict(value: Value): value is Dict {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function getEntries(budget: RenderBudget, dict: Dict): [string, Value][] {
  const entries = getOrderedEntries(dict as JsonObject);
  budget.spend(4 * entries.length);
  return entries;
}

export const createDict = fromOrderedEntries as (entries: [string, Value][]) => Dict;

export function isNumber(value: Value): value is number | boolean | ExactNumber {
  return typeof value === "number" || typeof value === "boolean" || value instanceof ExactNumber;
}

export function isFloat(value: Value): boolean {
  if (typeof value === "number") return !Number.isInteger(value) || Math.abs(value) >= 1e21;
  return value instanceof ExactNumber && /[.eE]/.test(value.text);
}

export function toNumber(value: Value): number {
  if (!isNumber(value)) throw new Error("expected a number");
  return value instanceof ExactNumber ? value.toJSON() : Number(value);
}

export function toFloat(value: number): Value {
  return isFloat(value) ? value : new ExactNumber(`${value}.0`);
}

export function isTruthy(budget: RenderBudget, value: Value): boolean {
  if (typeof value !== "object" || value === null) return Boolean(value);
  if (isText(value)) return value.text !== "";
  if (Array.isArray(value)) return value.length > 0;
  if (isDict(value)) return getLength(budget, value) > 0;
  return value instanceof Namespace || toNumber(value) !== 0;
}

export function getLength(budget: RenderBudget, value: Value): number {
  if (!isText(value)) return getItems(budget, value).length;
  const text = getString(value);
  budget.spendOnCharacters(text.length);
  const astralCount = text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0;
  budget.spend(4 * astralCount);
  return text.length - astralCount;
}

/** The items that a `for` loop over `value` iterates. */
export function getItems(budget: RenderBudget, value: Value): Value[] {
  if (Array.isArray(value)) return value;
  if (value == null) return [];
  if (isDict(value)) return getEntries(budget, value).map(([key]) => key);
  if (!isText(value)) throw new Error("expected a list, a mapping or a string");
  budget.spend(4 * getString(value).length);
  return getSpans(budget, value).flatMap((span): Text[] =>
    span instanceof TrustedString
      ? Array.from(span.text, (character) => new TrustedString(character))
      : Array.from(span),
  );
}

export function areEqual(budget: RenderBudget, a: Value, b: Value): boolean {
  if (isText(a)) {
    if (!isText(b)) return false;
    const left = getString(a);
    const right = getString(b);
    if (left.length === right.length) budget.spendOnCharacters(left.length);
    return left === right;
  }
  budget.spend(1);
  if (isNumber(a)) return isNumber(b) && toNumber(a) === toNumber(b);
  return a === b || areCollectionsEqual(budget, a, b);
}

/** Separate from `areEqual`, where these closures would cost every comparison an allocation. */
function areCollectionsEqual(budget: RenderBudget, a: Value, b: Value): boolean {
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => areEqual(budget, item, b[index]));
  }
  if (!isDict(a) || !isDict(b) || getLength(budget, a) !== getLength(budget, b)) return false;
  return getEntries(budget, a).every(([key, member]) => areEqual(budget, member, getOwnProperty(b, key)));
}

export function compareValues(budget: RenderBudget, a: Value, b: Value): number {
  budget.spend(1);
  return isText(a) && isText(b) ? compareCodePoints(getString(a), getString(b)) : toNumber(a) - toNumber(b);
}

/** Resolves Python's `[start:stop:step]` to start and stop indexes. */
export function resolveSliceBounds(length: number, start: Value, stop: Value, step: number): [number, number] {
  const [min, max] = step < 0 ? [-1, length - 1] : [0, length];
  const resolveBound = (bound: Value, defaultIndex: number): number => {
    if (bound == null) return defaultIndex;
    const index = toNumber(bound);
    return Math.min(Math.max(index < 0 ? index + length : index, min), max);
  };
  return step < 0
    ? [resolveBound(start, max), resolveBound(stop, min)]
    : [resolveBound(start, min), resolveBound(stop, max)];
}

export function createRange(budget: RenderBudget, start: number, stop: number, step: number): number[] {
  if (step === 0) throw new Error("the step of a range must not be 0");
  const length = Math.ceil((stop - start) / step);
  if (length > MAX_RANGE_LENGTH) throw new Error(`a range has ${length} items; the limit is ${MAX_RANGE_LENGTH}`);
  budget.spend(length);
  return Array.from({ length }, (_, index) => start + index * step);
}

/** Wraps `implementation` so that its arguments can be passed by position or by `parameterNames`. */
export function defineMethod<Self>(
  parameterNames: string[],
  implementation: (budget: RenderBudget, self: Self, ...values: Value[]) => Value,
): Method<Self> {
  return (budget, self, args, kwargs) =>
    implementation(
      budget,
      self,
      ...parameterNames.map((name, index) => (index < args.length ? args[index] : getOwnProperty(kwargs, name))),
    );
}
