/** Strings that track which of their spans are trusted. A primitive string is untrusted, so lost tracking fails safe. */
import type { RenderBudget } from "./budget.ts";

export type Text = Span | RopeNode;

/** Text that is entirely untrusted (a primitive string) or entirely trusted. */
export type Span = string | TrustedString;

/** Text from the template itself, or from a variable that the caller trusts. */
export class TrustedString {
  readonly text: string;
  /** If true, a search for this string never matches untrusted text. */
  readonly hasSpecialToken: boolean;

  constructor(text: string, hasSpecialToken = false) {
    this.text = text;
    this.hasSpecialToken = hasSpecialToken;
  }
}

/** The concatenation of trusted and untrusted text. */
class RopeNode {
  readonly text: string;
  readonly left: Text;
  readonly right: Text;

  constructor(text: string, left: Text, right: Text) {
    this.text = text;
    this.left = left;
    this.right = right;
  }
}

export function isText(value: unknown): value is Text {
  return typeof value === "string" || value instanceof TrustedString || value instanceof RopeNode;
}

export function getString(text: Text): string {
  return typeof text === "string" ? text : text.text;
}

export function concatText(budget: RenderBudget, left: Text, right: Text): Text {
  const a = getString(left);
  const b = getString(right);
  if (a === "") return right;
  if (b === "") return left;
  budget.checkLength(a.length + b.length);
  budget.spend(2);
  if (typeof left === "string" && typeof right === "string") return a + b;
  if (left instanceof TrustedString && right instanceof TrustedString) return new TrustedString(a + b);
  // Charges the memory that the node retains.
  budget.spend(20);
  return new RopeNode(a + b, left, right);
}

export function joinTexts(budget: RenderBudget, texts: Text[], separator: Text): Text {
  return texts.reduce(
    (joined, text, index) => concatText(budget, index > 0 ? concatText(budget, joined, separator) : joined, text),
    "",
  );
}

/** Flattens the rope `text` into its spans, in order. */
export function getSpans(budget: RenderBudget, text: Text): Span[] {
  const spans: Span[] = [];
  const stack = [text];
  for (let next = stack.pop(); next !== undefined; next = stack.pop()) {
    budget.spend(1);
    if (next instanceof RopeNode) stack.push(next.right, next.left);
    else spans.push(next);
  }
  return spans;
}

export function mapSpans(budget: RenderBudget, text: Text, transform: (span: string) => string): Text {
  const spans = getSpans(budget, text).map((span) =>
    span instanceof TrustedString ? new TrustedString(transform(span.text)) : transform(span),
  );
  return joinTexts(budget, spans, "");
}

export function sliceText(budget: RenderBudget, text: Text, start: number, end: number = getString(text).length): Text {
  if (typeof text === "string") return text.slice(start, end);
  let spanEnd = 0;
  return mapSpans(budget, text, (span) => {
    const spanStart = spanEnd;
    spanEnd += span.length;
    return span.slice(Math.max(start - spanStart, 0), Math.max(end - spanStart, 0));
  });
}

function hasSpecialToken(text: Text): text is TrustedString {
  return text instanceof TrustedString && text.hasSpecialToken;
}

export function matchesAtOffset(budget: RenderBudget, text: Text, substring: Text, offset: number): boolean {
  if (offset < 0 || !getString(text).startsWith(getString(substring), offset)) return false;
  if (!hasSpecialToken(substring)) return true;
  return sliceText(budget, text, offset, offset + substring.text.length) instanceof TrustedString;
}

export function findText(budget: RenderBudget, text: Text, substring: Text, start = 0): number {
  if (typeof text === "string" && hasSpecialToken(substring)) return -1;
  const haystack = getString(text);
  const needle = getString(substring);
  let offset = haystack.indexOf(needle, start);
  while (offset >= 0 && !matchesAtOffset(budget, text, substring, offset))
    offset = haystack.indexOf(needle, offset + 1);
  budget.spendOnCharacters((offset < 0 ? haystack.length : offset) - start);
  return offset;
}

/** A negative `maxSplits` means no limit. */
export function splitText(budget: RenderBudget, text: Text, separator: Text, maxSplits = -1): Text[] {
  if (getString(separator) === "") throw new Error("empty separator");
  const parts: Text[] = [];
  let start = 0;
  let offset = findText(budget, text, separator);
  while (offset >= 0 && parts.length !== maxSplits) {
    budget.spend(8);
    parts.push(sliceText(budget, text, start, offset));
    start = offset + getString(separator).length;
    offset = findText(budget, text, separator, start);
  }
  parts.push(sliceText(budget, text, start));
  return parts;
}

/** Python's whitespace characters, which differ from JavaScript's. */
export const WHITESPACE =
  " \n\t\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";

/** Removes the characters in `leading` from the start of `text`, and those in `trailing` from its end. */
export function stripText(budget: RenderBudget, text: Text, leading: string, trailing: string): Text {
  const string = getString(text);
  let [start, end] = [0, string.length];
  while (start < end && leading.includes(string.charAt(start))) start++;
  while (start < end && trailing.includes(string.charAt(end - 1))) end--;
  budget.spendOnCharacters(string.length);
  budget.spend(string.length - (end - start));
  return end - start === string.length ? text : sliceText(budget, text, start, end);
}
