/**
 * Qwen3.
 *
 *   <think>reasoning</think>content
 *   <tool_call>
 *   {"name": "search", "arguments": {"query": "sluice gates"}}
 *   </tool_call><|im_end|>
 */
import type { Dialect } from "../../splitter/dialect.ts";
import { addEndToken, createThinkDialect, END_OF_TEXT, IM_END } from "../../splitter/dialect-builders/think-tags.ts";
import { createWrapperMarkers } from "../../splitter/dialect-builders/wrapper-markers.ts";

export const TOOL_CALL = "<tool_call>";
export const END_TOOL_CALL = "</tool_call>";

export const qwen3Dialect: Dialect = addEndToken(
  END_OF_TEXT,
  createThinkDialect(
    [IM_END],
    createWrapperMarkers(TOOL_CALL, {
      prefixPattern: /^\s*(?:\{\s*)?$/,
      lookaheads: ['"', "}"],
      rules: [
        { pattern: /\{/, action: "open-json-call" },
        { pattern: /^/, action: "text" },
      ],
    }),
  ),
);
