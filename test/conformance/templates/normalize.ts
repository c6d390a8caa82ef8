import { tryParseJson } from "../../../src/core/json/parse.ts";
import { isJsonObject } from "../../../src/core/json/value.ts";
import type { TemplateCapabilities } from "../../../src/families/template/capabilities.ts";
import { type Message, mapArguments, type Request } from "../prompts/request.ts";

/** Removes what Sluice intentionally rewrites before rendering. test/unit/templates covers those rewrites. */
export function normalizeRequest(request: Request, capabilities: TemplateCapabilities): Request {
  const messages = request.messages
    .filter(
      ({ role }, index) =>
        index === 0 || !(capabilities.dropsLaterSystem && (role === "system" || role === "developer")),
    )
    .filter(({ tools, prefix }) => !tools && !prefix)
    .map((message) => normalizeMessage(message, capabilities));
  const toObjectJson = (text: string): string => (isJsonObject(tryParseJson(text)) ? text : "{}");
  const choice = request.tool_choice === "none" ? "none" : undefined;
  return mapArguments({ ...request, messages, tool_choice: choice, response_format: undefined }, toObjectJson);
}

function normalizeMessage(message: Message, capabilities: TemplateCapabilities): Message {
  const { role, content, name, reasoning_content: reasoning, tool_calls: calls } = message;
  const omitsContent = calls && reasoning && capabilities.rejectsContentAndReasoningWithCalls;
  // A template would parse `</think>` as markup, and drop the text before it.
  const sanitizedContent =
    role === "assistant" ? JSON.parse(JSON.stringify(content).replaceAll("</think>", "")) : content;
  return {
    ...message,
    role: role === "developer" ? "system" : role,
    content: omitsContent ? null : sanitizedContent,
    name: name || undefined,
    reasoning_content: reasoning || undefined,
    tool_calls: capabilities.dropsLaterCalls ? calls?.slice(0, 1) : calls,
  };
}
