/**
 * MiniMax M2.
 *
 *   reasoning</think>content
 *   <minimax:tool_call>
 *   <invoke name="search">
 *   <parameter name="query">sluice gates</parameter>
 *   </invoke>
 *   </minimax:tool_call>[e~[
 */
import type { Dialect, Header, Terminators } from "../../splitter/dialect.ts";
import { createThinkDialect, END_THINK } from "../../splitter/dialect-builders/think-tags.ts";
import { createWrapperMarkers } from "../../splitter/dialect-builders/wrapper-markers.ts";

export const TOOL_CALL = "<minimax:tool_call>";
export const END_TOOL_CALL = "</minimax:tool_call>";
export const INVOKE = "<invoke name=";
export const END_INVOKE = "</invoke>";
export const PARAMETER = "<parameter name=";
export const END_PARAMETER = "</parameter>";
const EOS = "[e~[";

const tag: Terminators = {
  ends: [">"],
  recoveryMarkers: ["\n", INVOKE, END_INVOKE, PARAMETER, END_TOOL_CALL, END_THINK],
};

/** Captures an attribute value as `group`: in single or double quotes, or one unquoted word. */
const buildAttributePattern = (group: string, suffix = String.raw`\s|$`): RegExp =>
  new RegExp(String.raw`^\s*(["']|(?=\w))(?<${group}>.*?)\1(?:${suffix})`);

const invoke: Header = {
  ...tag,
  rules: [
    { pattern: buildAttributePattern("name", String.raw`\s*/$`), action: "empty-call" },
    { pattern: buildAttributePattern("name"), action: "open-call" },
    { pattern: /^/, action: "text" },
  ],
  truncatedRules: [{ pattern: /^"(?<name>[^"]*)"/, action: "open-call" }],
};

const parameter: Header = {
  ...tag,
  rules: [{ pattern: buildAttributePattern("key"), action: { ends: [END_PARAMETER], recoveryMarkers: [] } }],
};

export const minimaxDialect: Dialect = {
  ...createThinkDialect(
    [EOS],
    [
      ...createWrapperMarkers(TOOL_CALL, { lookaheads: [INVOKE, "<invoke>", PARAMETER] }),
      { literals: [INVOKE], header: invoke },
      { literals: [END_INVOKE], action: "close-call" },
      { literals: [PARAMETER], scope: "in-call", header: parameter },
    ],
  ),
  ignoredErrors: ["missing-type"],
};
