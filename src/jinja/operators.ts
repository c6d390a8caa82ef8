import type { RenderBudget } from "./budget.ts";
import { toText, toTexts } from "./serialize.ts";
import { concatText, findText, getString, isText, joinTexts } from "./text.ts";
import {
  areEqual,
  compareValues,
  createRange,
  getItems,
  isDict,
  isFloat,
  isNumber,
  toFloat,
  toNumber,
  type Value,
} from "./values.ts";

export type Operator = (budget: RenderBudget, left: Value, right: Value) => Value;

function defineArithmetic(calculate: (a: number, b: number) => number): Operator {
  return (_budget, left, right) => {
    const result = calculate(toNumber(left), toNumber(right));
    if (!Number.isFinite(result)) throw new Error(`the result of an arithmetic operation is ${result}`);
    return isFloat(left) || isFloat(right) ? toFloat(result) : result;
  };
}

const addNumbers = defineArithmetic((a, b) => a + b);
const multiplyNumbers = defineArithmetic((a, b) => a * b);
const divideNumbers = defineArithmetic((a, b) => a / b);

function addValues(budget: RenderBudget, left: Value, right: Value): Value {
  // Python would raise on a missing operand, such as a tool's optional description. Here it is an empty string.
  const [a, b] = [left ?? "", right ?? ""];
  if (isText(a) && isText(b)) return concatText(budget, a, b);
  if (isText(left) || isText(right)) throw new Error("only a string can be added to a string");
  if (!Array.isArray(left) || !Array.isArray(right)) return addNumbers(budget, left, right);
  budget.spend((left.length + right.length) / 2);
  return left.concat(right);
}

function multiplyValues(budget: RenderBudget, left: Value, right: Value): Value {
  if (isNumber(left) && isNumber(right)) return multiplyNumbers(budget, left, right);
  const [sequence, count] = isNumber(left) ? [right, left] : [left, right];
  const copies = createRange(budget, 0, toNumber(count), 1).map(() => sequence);
  if (isText(sequence)) return joinTexts(budget, toTexts(budget, copies), "");
  return copies.reduce((result, copy) => addValues(budget, result, copy), []);
}

function isMember(budget: RenderBudget, value: Value, container: Value): boolean {
  if (isText(container)) return isText(value) && findText(budget, container, value) >= 0;
  if (isDict(container)) return isText(value) && Object.hasOwn(container, getString(value));
  const items = getItems(budget, container);
  budget.spend(items.length);
  for (const item of items) if (areEqual(budget, item, value)) return true;
  return false;
}

/** All binary operators except `and` and `or`, which short-circuit. */
export const OPERATORS = {
  "+": addValues,
  "-": defineArithmetic((a, b) => a - b),
  "*": multiplyValues,
  "/": (budget, left, right) => toFloat(toNumber(divideNumbers(budget, left, right))),
  "//": defineArithmetic((a, b) => Math.floor(a / b)),
  "%": defineArithmetic((a, b) => a - b * Math.floor(a / b)),
  "**": defineArithmetic((a, b) => a ** b),
  "~": (budget, left, right) => concatText(budget, toText(budget, left), toText(budget, right)),
  "==": areEqual,
  "!=": (budget, left, right) => !areEqual(budget, left, right),
  "<": (budget, left, right) => compareValues(budget, left, right) < 0,
  "<=": (budget, left, right) => compareValues(budget, left, right) <= 0,
  ">": (budget, left, right) => compareValues(budget, left, right) > 0,
  ">=": (budget, left, right) => compareValues(budget, left, right) >= 0,
  in: isMember,
  "not in": (budget, left, right) => !isMember(budget, left, right),
} satisfies Record<string, Operator>;
