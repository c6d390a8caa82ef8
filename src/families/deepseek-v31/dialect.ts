/**
 * DeepSeek V3.1. Without the line breaks:
 *
 *   reasoning</think>content<｜tool▁calls▁begin｜>
 *   <｜tool▁call▁begin｜>search<｜tool▁sep｜>{"query": "sluice gates"}<｜tool▁call▁end｜>
 *   <｜tool▁calls▁end｜><｜end▁of▁sentence｜>
 */
import type { Dialect } from "../../splitter/dialect.ts";
import { createJsonCallMarkers } from "../../splitter/dialect-builders/json-call-markers.ts";
import { createThinkDialect } from "../../splitter/dialect-builders/think-tags.ts";
import { EOS } from "../deepseek/dialect.ts";

export const CALLS_BEGIN = "<｜tool▁calls▁begin｜>";
export const CALLS_END = "<｜tool▁calls▁end｜>";
export const CALL_BEGIN = "<｜tool▁call▁begin｜>";
export const CALL_END = "<｜tool▁call▁end｜>";
export const TOOL_SEP = "<｜tool▁sep｜>";

const getVariants = (token: string): string[] => ["▁", "_", " "].map((separator) => token.replaceAll("▁", separator));

export const deepseekV31Dialect: Dialect = createThinkDialect(
  [EOS],
  createJsonCallMarkers({
    section: [getVariants(CALLS_BEGIN), getVariants(CALLS_END)],
    call: [CALL_BEGIN, CALL_END],
    separator: TOOL_SEP,
    namePattern: /^\s*(?<name>[^<]*[^\s<])?/,
    truncatedNamePattern: /^\s*(?<name>[^\s<]+)\s*</,
  }),
);
