import picocolors from "picocolors";

/** Characters that a terminal interprets instead of displaying: controls, bidi controls and line separators. */
const CONTROL_CHARACTERS = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

export const colors = picocolors.createColors(process.stdout.isTTY === true && picocolors.isColorSupported);

function toUnicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Replaces each control character, including newlines, with a JSON Unicode escape. */
export function escapeControlCharacters(text: string): string {
  return text.replace(CONTROL_CHARACTERS, toUnicodeEscape);
}

/** Like `escapeControlCharacters`, but preserves line feeds and tabs. */
export function escapeMultilineText(text: string): string {
  return text.replace(CONTROL_CHARACTERS, (character) =>
    character === "\n" || character === "\t" ? character : toUnicodeEscape(character),
  );
}

/** Deep-copies a JSON value, escaping the control characters in every string and key. */
export function escapeStringsDeep<Value>(value: Value): Value {
  if (typeof value === "string") return escapeControlCharacters(value) as Value;
  if (Array.isArray(value)) return value.map(escapeStringsDeep) as Value;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [escapeControlCharacters(key), escapeStringsDeep(item)]),
  ) as Value;
}

/** Serializes `value`, and also escapes the control characters that `JSON.stringify` leaves unescaped. */
export function formatJson(value: unknown, indent = 2): string {
  return escapeMultilineText(JSON.stringify(value, null, indent));
}

/** Formats an ISO 8601 UTC timestamp with minute precision. */
export function formatTimestamp(iso: string): string {
  return `${iso.slice(0, "YYYY-MM-DDThh:mm".length).replace("T", " ")} UTC`;
}
