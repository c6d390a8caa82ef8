/** Python's `str`, `repr` and `json.dumps`. */
import { PYTHON_STYLE, writeJson } from "../core/json/write.ts";
import type { RenderBudget } from "./budget.ts";
import { getString, isText, type Text } from "./text.ts";
import { compareValues, getEntries, getItems, isDict, isNumber, isTruthy, toNumber, type Value } from "./values.ts";

interface Style {
  comma: string;
  colon: string;
  indent?: string;
  sortKeys?: boolean;
  quoteString(budget: RenderBudget, text: string): string;
  formatConstant(value: boolean | null | undefined): string;
}

const ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\" };

const ESCAPE_STEPS = 8;

const REPR: Style = {
  comma: ", ",
  colon: ": ",
  quoteString(budget, text) {
    const quote = text.includes("'") && !text.includes('"') ? '"' : "'";
    const escaped = text.replace(/(?! )[\\\p{C}\p{Z}]/gu, (character) => {
      budget.spend(ESCAPE_STEPS);
      return ESCAPES[character] ?? escapeCodePoint(character);
    });
    return quote + escaped.replaceAll(quote, `\\${quote}`) + quote;
  },
  formatConstant: (value) => (value == null ? "None" : value ? "True" : "False"),
};

export function toText(budget: RenderBudget, value: Value): Text {
  if (isText(value)) return value;
  return value === undefined ? "" : serializeValue(budget, value, REPR, "\n");
}

export function toTexts(budget: RenderBudget, values: Value[]): Text[] {
  return values.map((value) => toText(budget, value));
}

export function toPlainString(budget: RenderBudget, value: Value): string {
  return getString(toText(budget, value));
}

/** The `tojson` filter of `transformers`, which unlike Jinja's own neither escapes HTML nor sorts keys by default. */
export function toJson(
  budget: RenderBudget,
  value: Value,
  ensureAscii: Value,
  indent: Value,
  separators: Value,
  sortKeys: Value,
): string {
  const [comma = indent == null ? ", " : ",", colon = ": "] = toTexts(budget, getItems(budget, separators)).map(
    getString,
  );
  const style: Style = {
    comma,
    colon,
    indent: indent == null ? undefined : isText(indent) ? getString(indent) : " ".repeat(toNumber(indent)),
    sortKeys: isTruthy(budget, sortKeys),
    quoteString: isTruthy(budget, ensureAscii) ? quoteAsciiJson : quoteJson,
    formatConstant: (constant) => String(constant ?? null),
  };
  return serializeValue(budget, value, style, "\n");
}

/** `lineStart` is a newline followed by the current indentation. */
function serializeValue(budget: RenderBudget, value: Value, style: Style, lineStart: string): string {
  budget.spend(12);
  if (isText(value)) {
    budget.spendOnCharacters(getString(value).length);
    return style.quoteString(budget, getString(value));
  }
  if (value == null || typeof value === "boolean") return style.formatConstant(value);
  if (isNumber(value)) return writeJson(value, PYTHON_STYLE);

  const itemLineStart = lineStart + (style.indent ?? "");
  const [beforeItem, afterItems] = style.indent === undefined ? ["", ""] : [itemLineStart, lineStart];
  let output = "";
  const appendItem = (item: string): void => {
    output += (output === "" ? beforeItem : style.comma + beforeItem) + item;
    budget.checkLength(output.length);
  };
  if (Array.isArray(value)) {
    for (const item of value) appendItem(serializeValue(budget, item, style, itemLineStart));
    return `[${output && output + afterItems}]`;
  }
  if (!isDict(value)) throw new Error("a function or a namespace cannot be serialized");
  const entries = getEntries(budget, value);
  if (style.sortKeys) entries.sort(([a], [b]) => compareValues(budget, a, b));
  for (const [key, member] of entries) {
    const quotedKey = serializeValue(budget, key, style, itemLineStart);
    appendItem(quotedKey + style.colon + serializeValue(budget, member, style, itemLineStart));
  }
  return `{${output && output + afterItems}}`;
}

function toHex(character: string, digitCount: number): string {
  return (character.codePointAt(0) ?? 0).toString(16).padStart(digitCount, "0");
}

function quoteJson(_budget: RenderBudget, text: string): string {
  return JSON.stringify(text);
}

function quoteAsciiJson(budget: RenderBudget, text: string): string {
  return JSON.stringify(text).replace(/[\x7f-\uffff]/g, (codeUnit) => {
    budget.spend(ESCAPE_STEPS);
    return `\\u${toHex(codeUnit, 4)}`;
  });
}

function escapeCodePoint(character: string): string {
  if (character.length > 1) return `\\U${toHex(character, 8)}`;
  return character > "\xff" ? `\\u${toHex(character, 4)}` : `\\x${toHex(character, 2)}`;
}
