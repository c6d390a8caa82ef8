/**
 * Kimi K2. Without the line breaks:
 *
 *   <think>reasoning</think>content<|tool_calls_section_begin|>
 *   <|tool_call_begin|>functions.search:0<|tool_call_argument_begin|>{"query": "sluice gates"}<|tool_call_end|>
 *   <|tool_calls_section_end|><|im_end|>
 */
import type { Dialect } from "../../splitter/dialect.ts";
import { createJsonCallMarkers } from "../../splitter/dialect-builders/json-call-markers.ts";
import { addEndToken, createThinkDialect, IM_END } from "../../splitter/dialect-builders/think-tags.ts";

export const SECTION_BEGIN = "<|tool_calls_section_begin|>";
export const SECTION_END = "<|tool_calls_section_end|>";
export const CALL_BEGIN = "<|tool_call_begin|>";
export const CALL_END = "<|tool_call_end|>";
export const ARGUMENT_BEGIN = "<|tool_call_argument_begin|>";

const getVariants = (token: string): string[] => [token, token.replace("calls", "call")];

export const kimiK2Dialect: Dialect = addEndToken(
  "[EOS]",
  createThinkDialect(
    [IM_END],
    createJsonCallMarkers({
      section: [getVariants(SECTION_BEGIN), getVariants(SECTION_END)],
      call: [CALL_BEGIN, CALL_END],
      separator: ARGUMENT_BEGIN,
      namePattern: /^\s*(?:functions\.)?(?<name>[^\s<]*?)(?::\d+)?(?:[\s<]|$)/,
      truncatedNamePattern: /^\s*(?:functions\.)?(?<name>[^\s<]*?)(?::\d+|(?=[\s<]))\s*(?:<|$)/,
    }),
  ),
);
