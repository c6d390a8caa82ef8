/**
 * GLM-4.7. Earlier versions put a newline after the name and between the tags.
 *
 *   reasoning</think>content
 *   <tool_call>search<arg_key>query</arg_key><arg_value>sluice gates</arg_value></tool_call><|observation|>
 */
import type { Dialect, Header } from "../../splitter/dialect.ts";
import { addEndToken, createThinkDialect, END_OF_TEXT } from "../../splitter/dialect-builders/think-tags.ts";
import { createEmptyElementMarker } from "../../splitter/dialect-builders/wrapper-markers.ts";
import { END_TOOL_CALL, TOOL_CALL } from "../qwen3/dialect.ts";

export const ARG_KEY = "<arg_key>";
export const END_ARG_KEY = "</arg_key>";
export const ARG_VALUE = "<arg_value>";
export const END_ARG_VALUE = "</arg_value>";
const OBSERVATION = "<|observation|>";
const USER = "<|user|>";

const nameHeader: Header = {
  prefixPattern: /^\s*(?:[\p{L}\p{N}_$][\p{L}\p{N}_.:/-]*\s*)?$/u,
  ends: [],
  lookaheads: [ARG_KEY, END_TOOL_CALL],
  recoveryMarkers: [],
  rules: [{ pattern: /^\s*(?<name>[^\s<]*)/, action: "open-call" }],
  truncatedRules: [
    // A word after a space, or in a script without spaces, continues a sentence and is not a tool name.
    { pattern: /^ +[^\s<]|\P{ASCII}/u, action: "text" },
    { pattern: /^\s*(?<name>[^\s<]+)[\n<]/, action: "open-call" },
  ],
};

const keyHeader: Header = {
  ends: [ARG_VALUE],
  recoveryMarkers: [ARG_KEY, END_ARG_VALUE, TOOL_CALL, END_TOOL_CALL],
  rules: [{ pattern: /^(?<key>.*?)(?:<\/arg_key>|$)/s, action: { ends: [END_ARG_VALUE], recoveryMarkers: [] } }],
  truncatedRules: [],
};

export const glmDialect: Dialect = addEndToken(END_OF_TEXT, {
  ...createThinkDialect(
    [OBSERVATION, USER],
    [
      { literals: [TOOL_CALL], header: nameHeader },
      { literals: [END_TOOL_CALL], action: "close-call" },
      // Parsed as a call with no name, an empty element would end the reasoning that quotes it.
      createEmptyElementMarker(TOOL_CALL),
      { literals: [ARG_KEY], scope: "in-call", header: keyHeader },
    ],
  ),
  ignoredErrors: ["missing-type", "missing-wrapper"],
});
