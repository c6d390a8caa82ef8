/**
 * Kimi K3. With `[x]` for `<|open|>x<|sep|>` and `[/x]` for `<|close|>x<|sep|>`, and without the line breaks:
 *
 *   reasoning[/think][response]content[/response]
 *   [tools][call tool="search" index="1"][argument key="query" type="string"]sluice gates[/argument][/call][/tools]
 *   [/message]<|end_of_msg|>
 */
import type { Dialect, Terminators, ValueSyntax } from "../../splitter/dialect.ts";
import { buildElementPattern, expandLiterals } from "../../splitter/dialect-builders/patterns.ts";

export const OPEN = "<|open|>";
export const CLOSE = "<|close|>";
export const SEP = "<|sep|>";
export const END_OF_MESSAGE = "<|end_of_msg|>";
/** The tokenizer's EOS token. Text about tokenizers may quote it, so it is dropped only at the end of the output. */
const EOS = "[EOS]";

/** Some detokenizers put a space on both sides of every special token. */
const getPaddedVariants = (token: string): string[] => [token, ` ${token} `];
const SPACE = ["", " "];

const tag: Terminators = { ends: getPaddedVariants(SEP), recoveryMarkers: [OPEN, CLOSE, END_OF_MESSAGE] };

const argumentCloser = expandLiterals([...getPaddedVariants(CLOSE), `${CLOSE} `], "argument", SPACE);
const value: ValueSyntax = {
  stringType: "string",
  ends: expandLiterals(argumentCloser, SEP),
  recoveryMarkers: expandLiterals(argumentCloser, tag.recoveryMarkers),
};

export const xtmlDialect: Dialect = {
  endTokens: [END_OF_MESSAGE, EOS],
  specialTokens: [OPEN, CLOSE, SEP, END_OF_MESSAGE, EOS],
  framingNewlines: false,
  entities: [
    ["&quot;", '"'],
    ["&amp;", "&"],
  ],
  markers: [
    { literals: [END_OF_MESSAGE], action: "ignore" },
    { literals: [SEP], action: "unexpected" },
    {
      literals: getPaddedVariants(OPEN),
      header: {
        ...tag,
        rules: [
          { pattern: buildElementPattern("think"), action: "open-reasoning" },
          { pattern: buildElementPattern("response|message"), action: "content" },
          { pattern: buildElementPattern("tools"), action: "open-wrapper" },
          { pattern: buildElementPattern("call", { name: "tool" }), action: "open-call" },
          { pattern: buildElementPattern("argument", { key: "key", type: "type" }), action: value },
          { pattern: buildElementPattern("json"), action: "open-json" },
        ],
      },
    },
    {
      literals: getPaddedVariants(CLOSE),
      header: {
        ...tag,
        isClosingTag: true,
        rules: [
          { pattern: buildElementPattern("think"), action: "close-reasoning" },
          { pattern: buildElementPattern("response|tools|message"), action: "content" },
          { pattern: buildElementPattern("call"), action: "close-call" },
          { pattern: buildElementPattern("json"), action: "ignore" },
        ],
      },
    },
  ],
};
