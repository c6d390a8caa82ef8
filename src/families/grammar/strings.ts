// Grammars for the keys and string values of tagged arguments, which have no quotes or escapes.
import type { JsonObject } from "../../core/json/value.ts";
import { type GrammarBudget, NODE_SIZE } from "./budget.ts";
import { anyText, type Format, literal, oneOf, optional, rawString, regex, sequence } from "./formats.ts";
import { asArray, asNumber } from "./keywords.ts";

/** The string formats that xgrammar supports. It treats any other as arbitrary text, closing tags included. */
const FORMATS =
  /^(date|time|date-time|duration|email|hostname|ipv[46]|uuid|uri(-reference|-template)?|(relative-)?json-pointer)$/;
/** xgrammar's repetition counts are 32-bit integers. */
export const MAX_COUNT = 2 ** 31 - 1;

const FORBIDDEN_KEY_CHARACTERS = '"<>\\n';
const FORBIDDEN_KEY_PATTERN = new RegExp(`[${FORBIDDEN_KEY_CHARACTERS}]`);
/** Keys are distinguished by a prefix of this length, which bounds the nesting depth of the pattern. */
const KEY_PREFIX_LENGTH = 64;

/**
 * xgrammar's own string rules can run past a closing tag, after which nothing is enforced. So they are used only where
 * `any_text`, which stops at `terminators`, cannot express `schema`. `excludedInitials` is a character class body of
 * the characters that such text may not start with.
 */
export function buildStringValue(schema: JsonObject, terminators: string[], excludedInitials = ""): Format {
  if (schema.enum) return oneOf(asArray(schema.enum).map((value) => literal(String(value))));
  const [minLength, maxLength] = [asNumber(schema.minLength) ?? 0, asNumber(schema.maxLength) ?? MAX_COUNT];
  const isKnownFormat = typeof schema.format === "string" && FORMATS.test(schema.format);
  if (schema.pattern !== undefined || isKnownFormat || maxLength < minLength) return rawString(schema);

  const countedLength = Math.max(minLength, excludedInitials && maxLength > 0 ? 1 : 0);
  const limit: Format = maxLength < MAX_COUNT ? { max_chars: maxLength - countedLength } : {};
  if (countedLength < 1) return { ...anyText(terminators), ...limit };
  // The counted prefix excludes one character of each terminator (`<`, or its rarest), and the rest cannot complete one.
  const buildExcluding = (getExcludedCharacter: (marker: string) => string): Format => {
    const excluded = [...new Set(terminators.map(getExcludedCharacter))].map(escapeCharacter).join("");
    const tails = terminators.map((terminator) =>
      terminator.slice(terminator.indexOf(getExcludedCharacter(terminator))).trimStart(),
    );
    // The full terminators stay excluded, because xgrammar misses an exclusion in the middle of the closing tag.
    const rest = { ...anyText([...new Set([...terminators, ...tails])]), ...limit };
    return sequence([regex(`[^${excluded}${excludedInitials}][^${excluded}]{${countedLength - 1}}`), rest]);
  };
  const text = oneOf([buildExcluding(() => "<"), buildExcluding(findRarestCharacter)]);
  return minLength < 1 ? optional(text) : text;
}

/** The rarest ASCII character of `marker`. xgrammar's negated character classes support only ASCII. */
function findRarestCharacter(marker: string): string {
  return [..."|\n/"].find((character) => marker.includes(character)) ?? marker.charAt(1);
}

/** Matches any key not in `declared`. Repeated as an additional property, a declared key would overwrite its value. */
export function buildUndeclaredKey(declared: string[], budget: GrammarBudget): Format {
  const keys = declared.map((key) => {
    const prefix = [...key.slice(0, 2 * KEY_PREFIX_LENGTH)].slice(0, KEY_PREFIX_LENGTH);
    // Each character can add a group to the pattern.
    budget.spend(prefix.length * (4 * NODE_SIZE + prefix.length));
    return prefix;
  });
  return regex(buildSuffixPattern(keys, false));
}

/** Builds a pattern for a key suffix that equals none of `suffixes`. */
function buildSuffixPattern(suffixes: string[][], mayEnd: boolean): string {
  const byFirst = new Map<string, string[][]>();
  for (const [first = "", ...rest] of suffixes) {
    if (!byFirst.has(first)) byFirst.set(first, []);
    byFirst.get(first)?.push(rest);
  }
  const isDeclaredKey = byFirst.delete("");
  const firstCharacters = [...byFirst.keys()].map(escapeCharacter).join("");
  const alternatives = [`[^${FORBIDDEN_KEY_CHARACTERS}${firstCharacters}][^${FORBIDDEN_KEY_CHARACTERS}]*`];
  for (const [first, group] of byFirst) {
    if (FORBIDDEN_KEY_PATTERN.test(first)) continue;
    alternatives.push(escapeCharacter(first) + buildSuffixPattern(group, true));
  }
  return `(${alternatives.join("|")})${mayEnd && !isDeclaredKey ? "?" : ""}`;
}

function escapeCharacter(character: string): string {
  const code = character.charCodeAt(0);
  return /\w/.test(character) || code > 0x7f ? character : `\\u${code.toString(16).padStart(4, "0")}`;
}
