// The JSON Schema keywords that constrain a number or a string by themselves.
import { Validator } from "@cfworker/json-schema";
import { ExactNumber, type Json, type JsonObject } from "../core/json/value.ts";
import type { StepBudget } from "./step-budget.ts";

const STEPS_PER_FORMAT = 100;
const STEPS_PER_FORMAT_CHARACTER = 2;
/** Any other `format` is an annotation. */
const ASSERTED_FORMATS = ["date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri"];
const formatValidators = new Map<Json | undefined, Validator>();

export function readNumber(value: Json | undefined): number | undefined {
  if (value instanceof ExactNumber) return value.toJSON();
  return typeof value === "number" ? value : undefined;
}

/** Which of `min${suffix}` and `max${suffix}` the count violates. */
export function findCountViolation(
  count: number,
  min: Json | undefined,
  max: Json | undefined,
  suffix: string,
): string | undefined {
  if (count < (readNumber(min) ?? 0)) return `min${suffix}`;
  return count > (readNumber(max) ?? count) ? `max${suffix}` : undefined;
}

/** The keyword that `value` violates, if any. */
export function findNumberViolation(schema: JsonObject, value: number): string | undefined {
  const [minimum, maximum] = [readNumber(schema.minimum), readNumber(schema.maximum)];
  if (value < (minimum ?? value)) return "minimum";
  if (value > (maximum ?? value)) return "maximum";
  // In draft 4, an exclusive bound is a flag on the inclusive one.
  const exclusiveMinimum = schema.exclusiveMinimum === true ? minimum : readNumber(schema.exclusiveMinimum);
  const exclusiveMaximum = schema.exclusiveMaximum === true ? maximum : readNumber(schema.exclusiveMaximum);
  if (exclusiveMinimum !== undefined && value <= exclusiveMinimum) return "exclusiveMinimum";
  if (exclusiveMaximum !== undefined && value >= exclusiveMaximum) return "exclusiveMaximum";
  const divisor = readNumber(schema.multipleOf);
  return divisor && !isMultipleOf(value, divisor) ? "multipleOf" : undefined;
}

/** The keyword that `value` violates, if any, other than `pattern`. */
export function findStringViolation(schema: JsonObject, value: string, budget: StepBudget): string | undefined {
  const { minLength, maxLength, format, pattern } = schema;
  if (minLength !== undefined || maxLength !== undefined) {
    budget.spend(value.length / 4);
    const keyword = findCountViolation(countCodePoints(value), minLength, maxLength, "Length");
    if (keyword) return keyword;
  }
  if (typeof format !== "string" || !ASSERTED_FORMATS.includes(format)) return undefined;
  // zod describes a local time by a `pattern`, beside a `format` that would require an offset.
  if (pattern !== undefined && format.endsWith("time")) return undefined;
  budget.spend(STEPS_PER_FORMAT + value.length * STEPS_PER_FORMAT_CHARACTER);
  const validator = formatValidators.get(format) ?? new Validator({ format });
  formatValidators.set(format, validator);
  return validator.validate(value).valid ? undefined : "format";
}

function isMultipleOf(value: number, divisor: number): boolean {
  if (Number.isInteger(divisor)) return value % divisor === 0;
  // Decimal fractions are inexact in binary: 19.99 / 0.01 is 1998.9999999999998.
  const quotient = value / divisor;
  return Math.abs(quotient - Math.round(quotient)) <= 2 * Number.EPSILON * Math.abs(quotient);
}

function countCodePoints(text: string): number {
  let count = 0;
  for (let offset = 0; offset < text.length; count++) offset += (text.codePointAt(offset) as number) > 0xffff ? 2 : 1;
  return count;
}
