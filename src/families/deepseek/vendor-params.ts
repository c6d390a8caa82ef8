import type { Conversation } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";

/** DeepSeek's API requires `n` = 1 and, in thinking mode, the `reasoning_content` of the latest tool call. */
export function validateVendorParams({ messages, choices }: Conversation, thinking: boolean): void {
  if (choices > 1) throw createBadRequestError("n", `n is ${choices}; this model supports only 1.`);
  const lastIndex = messages.findLastIndex((message) => message.role === "assistant" || message.role === "user");
  const last = messages[lastIndex];
  if (thinking && last?.role === "assistant" && last.calls.length > 0 && last.reasoning === "") {
    throw createBadRequestError(
      `messages[${lastIndex}].reasoning_content`,
      "In thinking mode, an assistant message with tool calls must include its reasoning_content.",
    );
  }
}
