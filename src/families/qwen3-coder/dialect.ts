/**
 * Qwen3-Coder.
 *
 *   content
 *
 *   <tool_call>
 *   <function=search>
 *   <parameter=query>
 *   sluice gates
 *   </parameter>
 *   </function>
 *   </tool_call><|im_end|>
 */
import type { Dialect, Header, ValueSyntax } from "../../splitter/dialect.ts";
import { expandLiterals } from "../../splitter/dialect-builders/patterns.ts";
import {
  addEndToken,
  createThinkDialect,
  END_OF_TEXT,
  END_THINK,
  IM_END,
} from "../../splitter/dialect-builders/think-tags.ts";
import { createWrapperMarkers } from "../../splitter/dialect-builders/wrapper-markers.ts";
import { END_TOOL_CALL, TOOL_CALL } from "../qwen3/dialect.ts";

export const FUNCTION = "<function=";
export const END_FUNCTION = "</function>";
export const PARAMETER = "<parameter=";
export const END_PARAMETER = "</parameter>";

const tag: Omit<Header, "rules"> = {
  ends: [">"],
  lookaheads: ["\n"],
  recoveryMarkers: [FUNCTION, END_FUNCTION, PARAMETER, END_PARAMETER, TOOL_CALL, END_TOOL_CALL, END_THINK],
  truncatedRules: [],
};

const value: ValueSyntax = {
  startsOnNewLine: true,
  ends: expandLiterals(["\n", ""], END_PARAMETER),
  recoveryMarkers: expandLiterals("\n", [PARAMETER, END_FUNCTION]),
};

export const qwen3CoderDialect: Dialect = addEndToken(END_OF_TEXT, {
  ...createThinkDialect(
    [IM_END],
    [
      ...createWrapperMarkers(TOOL_CALL, { lookaheads: [FUNCTION, "<function>", PARAMETER] }),
      {
        literals: [FUNCTION],
        header: { ...tag, requiresDeclaredTool: true, rules: [{ pattern: /^\s*(?<name>.*\S)?/, action: "open-call" }] },
      },
      { literals: [END_FUNCTION], action: "close-call" },
      {
        literals: [PARAMETER],
        scope: "in-call",
        header: { ...tag, rules: [{ pattern: /(?<key>.*)/s, action: value }] },
      },
    ],
  ),
  ignoredErrors: ["missing-type"],
});
