// A JSON string of bounded length, as one EBNF rule per counted character. A bounded regex repetition is equivalent,
// but xgrammar then tests most of the vocabulary at every token, which stalls the cluster's whole batch.

const UNESCAPED_CHARACTER = String.raw`[^"\\\x00-\x1f]`;
/** Excludes `\uD…`, because a surrogate pair is two escapes for one character. */
const ESCAPE = String.raw`escape ::= ["\\/bfnrt] | "u" [0-9a-cefA-CEF] [0-9a-fA-F] [0-9a-fA-F] [0-9a-fA-F]`;
/** Each rule costs a pass over the vocabulary to compile. A larger `maxLength` uses `max_chars`, which counts raw text. */
const MAX_EXACT_LENGTH = 16;
/** The number of characters that xgrammar's own string rules count individually. */
const MAX_COUNTED_LENGTH = 128;

/** `maxLength` may be infinite. Returns undefined if `minLength` exceeds `MAX_COUNTED_LENGTH`. */
export function buildBoundedStringRules(minLength: number, maxLength: number): string | undefined {
  if (minLength > MAX_COUNTED_LENGTH) return undefined;
  const isExact = maxLength <= MAX_EXACT_LENGTH;
  const lastState = isExact ? maxLength : minLength;
  const stateRules = Array.from({ length: lastState + 1 }, (_, count) => {
    const next = `after${Math.min(count + 1, lastState)}`;
    const transitions =
      isExact && count === lastState ? [] : [`${UNESCAPED_CHARACTER} ${next}`, String.raw`"\\" escape ${next}`];
    return `after${count} ::= ${[...(count < minLength ? [] : ['""']), ...transitions].join(" | ")}`;
  });
  const maxCharsAttribute = isExact || !Number.isFinite(maxLength) ? "" : `[max_chars=${maxLength}]`;
  return [String.raw`root ::= "\"" text "\""`, `text${maxCharsAttribute} ::= after0`, ...stateRules, ESCAPE].join("\n");
}
