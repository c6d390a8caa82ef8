import { getAllTools } from "../core/conversation.ts";
import { measureJson } from "../core/json/write.ts";
import { getLimitFactor } from "../core/request-limits.ts";
import type { PromptRequest } from "./family.ts";

/** In characters: the text of a request of the base size, plus an allowance for markup. */
export const BASE_PROMPT_LENGTH = 3_000_000;

/** About the JSON around a message and around a call, so that a long history earns the markup that it needs. */
const MESSAGE_OVERHEAD_LENGTH = 32;
const CALL_OVERHEAD_LENGTH = 64;

/** The factor by which the request's size multiplies the rendering limits. Linear in the size of `request`. */
export function getRenderLimitFactor(request: PromptRequest): number {
  const { messages, prefill, format, template } = request;
  let size = measureJson(format?.type === "json_schema" ? format.schema : null, 1) + measureJson(template?.kwargs, 1);
  if (prefill) size += prefill.content.length + prefill.reasoning.length;
  for (const tool of getAllTools(request)) size += measureJson(tool.declaration, 1);
  for (const message of messages) {
    if (message.role === "tools") continue;
    size += MESSAGE_OVERHEAD_LENGTH;
    for (const part of message.parts) if (part.type === "text") size += part.text.length;
    if (message.role !== "assistant") continue;
    size += message.reasoning.length;
    for (const call of message.calls) size += CALL_OVERHEAD_LENGTH + call.arguments.length;
  }
  return getLimitFactor(size);
}
