import type { Prefill, ToolCall } from "../core/conversation.ts";
import type { Json } from "../core/json/value.ts";
import { PYTHON_STYLE, writeJson } from "../core/json/write.ts";
import type { StartState } from "../splitter/options.ts";

/** Maps each call id to its index in `calls`. A duplicate id maps to its first call. */
export function indexCallsById(calls: ToolCall[]): Map<string, number> {
  return new Map(calls.map(({ id }, index) => [id, index] as const).reverse());
}

/** Formats an argument as the body of its tag: a string verbatim, any other value as JSON. */
export function formatArgumentValue(value: Json): string {
  return typeof value === "string" ? value : writeJson(value, PYTHON_STYLE);
}

/** With `thinking`, the output starts in the reasoning channel unless `prefill` has content. */
export function getOutputStart(thinking: boolean, prefill: Prefill | undefined): StartState {
  return thinking && !prefill?.content
    ? { channel: "reasoning", midText: Boolean(prefill?.reasoning) }
    : { channel: "content", midText: Boolean(prefill?.content) };
}
