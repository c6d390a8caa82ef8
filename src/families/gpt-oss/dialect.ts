/**
 * Harmony, the format of gpt-oss. The prompt has opened the first header. Without the line breaks:
 *
 *   <|channel|>analysis<|message|>reasoning<|end|>
 *   <|start|>assistant<|channel|>commentary<|message|>content<|end|>
 *   <|start|>assistant<|channel|>commentary to=functions.search <|constrain|>json<|message|>{"query": "gates"}<|call|>
 */
import type { Dialect, Header, HeaderRule } from "../../splitter/dialect.ts";
import { expandLiterals } from "../../splitter/dialect-builders/patterns.ts";

export const START = "<|start|>";
export const CHANNEL = "<|channel|>";
export const CONSTRAIN = "<|constrain|>";
export const MESSAGE = "<|message|>";
export const END = "<|end|>";
const RETURN = "<|return|>";
const CALL = "<|call|>";

/** Creates a header in which the recipient follows `recipientPrefix`. */
function createHeader(recipientPrefix: string, ...otherRules: HeaderRule[]): Header {
  const recipient = String.raw`${recipientPrefix}(?:functions\.)?(?<name>[^\s<]*)`;
  return {
    ends: [MESSAGE],
    lookaheads: [CALL],
    recoveryMarkers: [START, END, RETURN],
    rules: [{ pattern: new RegExp(recipient), action: "message-call" }, ...otherRules],
    truncatedRules: [{ pattern: new RegExp(String.raw`${recipient}[\s<]`), action: "message-call" }],
  };
}

/** Separators that the model may emit between two messages. They are dropped. */
const AFTER_MESSAGE = expandLiterals([END, CALL], ["\n", "\n\n", " ", "assistant"], [START, CHANNEL]);

export const harmonyDialect: Dialect = {
  endTokens: [RETURN, CALL],
  specialTokens: [START, CHANNEL, CONSTRAIN, MESSAGE, END, RETURN, CALL],
  framingNewlines: false,
  entities: [],
  // The token that closes the last message also ends the turn, so the engine may have trimmed it.
  ignoredErrors: ["missing-wrapper", "unclosed-call", "unclosed-reasoning"],
  leading: { literals: [" to="], header: createHeader("^") },
  markers: [
    { literals: [END, RETURN, CALL], action: "content" },
    { literals: [MESSAGE], action: "unexpected" },
    {
      literals: [START, CHANNEL, CONSTRAIN, ...AFTER_MESSAGE],
      header: createHeader(
        "to=",
        { pattern: /\banalysis\b/, action: "reasoning" },
        { pattern: /^/, action: "content" },
      ),
    },
  ],
};
