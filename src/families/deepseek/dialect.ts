/**
 * DeepSeek V3.2, V4 and V4.1. Each model sometimes emits the others' tag names, so all variants are accepted.
 *
 *   reasoning</think>content
 *
 *   <｜DSML｜tool_calls>
 *   <｜DSML｜invoke name="search">
 *   <｜DSML｜parameter name="query" string="true">sluice gates</｜DSML｜parameter>
 *   </｜DSML｜invoke>
 *   </｜DSML｜tool_calls><｜end▁of▁sentence｜>
 */
import type { Dialect, Terminators, ValueSyntax } from "../../splitter/dialect.ts";
import { buildElementPattern, expandLiterals } from "../../splitter/dialect-builders/patterns.ts";
import { createThinkDialect, END_THINK } from "../../splitter/dialect-builders/think-tags.ts";

export const DSML = "｜DSML｜";
export const EOS = "<｜end▁of▁sentence｜>";
export const OPEN = `<${DSML}`;
export const CLOSE = `</${DSML}`;
/** V4.1 puts a space before each tag's name. */
const SPACE = ["", " "];
/** `function_calls`, `tool_calls`, `calls` and their misspellings. */
const WRAPPER = /^\s*[\w-]*call/i;
/** Matches literal text. Even a misspelled tag is one or two words, followed by its end or an attribute. */
const NOT_A_TAG = /^(?! ?[\w▁｜|:/-]*(?: [\w-]+)? ?(?:=|\/?$))/;
/** A parameter's opening tag without the DSML token. */
export const BARE_PARAMETER: string[] = expandLiterals("<", SPACE, "parameter name=");

const tag: Terminators = { ends: [">"], recoveryMarkers: ["\n", OPEN, CLOSE, END_THINK, EOS] };

const value: ValueSyntax = {
  stringType: "true",
  ends: expandLiterals(CLOSE, SPACE, "parameter>"),
  recoveryMarkers: expandLiterals("\n", [
    ...expandLiterals(OPEN, SPACE, "parameter "),
    ...BARE_PARAMETER,
    ...expandLiterals(CLOSE, SPACE, "invoke>"),
  ]),
};

const bareValue: ValueSyntax = { ...value, ends: [...value.ends, ...expandLiterals("</", SPACE, "parameter>")] };

export const dsmlDialect: Dialect = {
  ...createThinkDialect(
    [EOS],
    [
      {
        literals: [OPEN],
        header: {
          ...tag,
          rules: [
            { pattern: buildElementPattern(String.raw`invoke(?=.*/\s*$)`, { name: "name" }), action: "empty-call" },
            { pattern: buildElementPattern("invoke", { name: "name" }), action: "open-call" },
            { pattern: buildElementPattern("parameter", { key: "name", type: "string" }), action: value },
            { pattern: WRAPPER, action: "open-wrapper" },
            { pattern: NOT_A_TAG, action: "text-without-marker" },
          ],
        },
      },
      {
        literals: [CLOSE],
        header: {
          ...tag,
          isClosingTag: true,
          rules: [
            { pattern: buildElementPattern("invoke"), action: "close-call" },
            { pattern: WRAPPER, action: "close-wrapper" },
            { pattern: NOT_A_TAG, action: "text-without-marker" },
          ],
        },
      },
      {
        literals: expandLiterals("<", SPACE, "parameter"),
        scope: "in-call",
        header: {
          ...tag,
          rules: [{ pattern: buildElementPattern("", { key: "name", type: "string" }), action: bareValue }],
        },
      },
    ],
  ),
  specialTokens: [DSML, EOS],
};
