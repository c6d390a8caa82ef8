import { ExactNumber, getOrderedEntries, type Json } from "./value.ts";

interface JsonStyle {
  comma: string;
  colon: string;
  sortKeys: boolean;
  formatNumber(literal: string): string;
}

/** Compact, with every number literal preserved. */
export const EXACT_STYLE: JsonStyle = { comma: ",", colon: ":", sortKeys: false, formatNumber: (literal) => literal };

/** Python's `json.dumps(value, ensure_ascii=False)`. */
export const PYTHON_STYLE: JsonStyle = { comma: ", ", colon: ": ", sortKeys: false, formatNumber: formatPythonNumber };

/** Python's `json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)`. */
export const PYTHON_SORTED_STYLE: JsonStyle = {
  comma: ",",
  colon: ":",
  sortKeys: true,
  formatNumber: formatPythonNumber,
};

export function writeJson(value: Json, style: JsonStyle = EXACT_STYLE): string {
  if (typeof value === "number") return style.formatNumber(String(value));
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (value instanceof ExactNumber) return style.formatNumber(value.text);

  // Concatenation builds a rope, whereas `join` would copy the text once for each level of nesting.
  let output = "";
  let separator = "";
  if (Array.isArray(value)) {
    for (const item of value) {
      output += separator + writeJson(item, style);
      separator = style.comma;
    }
    return `[${output}]`;
  }
  const members = getOrderedEntries(value);
  if (style.sortKeys) members.sort(([a], [b]) => compareCodePoints(a, b));
  for (const [key, member] of members) {
    output += separator + JSON.stringify(key) + style.colon + writeJson(member, style);
    separator = style.comma;
  }
  return `{${output}}`;
}

/**
 * Returns the total length of the keys, strings and exact numbers in `value`, plus `valueSize` for each value. It does
 * not allocate.
 */
export function measureJson(value: Json | undefined, valueSize: number): number {
  if (typeof value === "string") return valueSize + value.length;
  if (typeof value !== "object" || value === null) return valueSize;
  if (value instanceof ExactNumber) return valueSize + value.text.length;
  let size = valueSize;
  if (Array.isArray(value)) for (const item of value) size += measureJson(item, valueSize);
  else for (const key in value) size += key.length + measureJson(value[key], valueSize);
  return size;
}

/** Formats `literal` as Python would after parsing it: an integer unchanged, any other number as a float's `repr`. */
function formatPythonNumber(literal: string): string {
  if (!/[.eE]/.test(literal)) return literal === "-0" ? "0" : literal;
  const value = Number(literal);
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e16) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

/** `<` compares UTF-16 units, which puts emoji before U+FF5C. Python compares code points. */
export function compareCodePoints(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}
