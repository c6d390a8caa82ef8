import type { Conversation, Message, Part, Prefill, Tool, ToolChoice } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json/value.ts";
import { writeJson } from "../../core/json/write.ts";
import { decodeSampling } from "../choices-request.ts";
import { decodeSchemaFormat } from "../response-format.ts";
import type { ChatMessage, ChatRequest, ChatTool } from "./schema.ts";

export function decodeChat(request: ChatRequest): Conversation {
  const messages = request.messages.map(decodeMessage);
  const prefill = takePrefill(request, messages);
  if (request.top_logprobs && !request.logprobs)
    throw createBadRequestError("top_logprobs", "top_logprobs requires logprobs: true.");
  return {
    model: request.model,
    messages,
    prefill,
    tools: request.tools?.map(decodeTool) ?? [],
    toolChoice: decodeToolChoice(request.tool_choice),
    parallelCalls: request.parallel_tool_calls ?? true,
    format: decodeFormat(request.response_format),
    thinking: decodeThinking(request),
    effort: decodeEffort(request),
    thinkingBudget: request.thinking?.budget_tokens ?? request.reasoning?.max_tokens ?? undefined,
    templateKwargs: request.chat_template_kwargs as JsonObject | undefined,
    sampling: decodeSampling(request, request.max_completion_tokens),
    stop: request.stop ?? [],
    choices: request.n ?? 1,
    logprobs: request.logprobs ? (request.top_logprobs ?? 0) : undefined,
    stream: request.stream ?? false,
    cacheUser: request.user_id,
    cacheKey: request.prompt_cache_key,
  };
}

function decodeMessage(message: ChatMessage, index: number): Message {
  const name = message.name || undefined;
  const parts = message.content.map(decodePart);
  switch (message.role) {
    case "user":
      return { role: "user", name, parts };
    case "tool":
      return { role: "tool", name, parts, callId: message.tool_call_id };
    case "assistant": {
      if (message.refusal && parts.length === 0) parts.push({ type: "text", text: message.refusal });
      const calls = (message.tool_calls ?? []).map(({ id, function: { name, arguments: args } }) => ({
        id: id ?? "",
        name,
        arguments: typeof args === "string" ? args : writeJson(args ?? {}),
      }));
      return { role: "assistant", name, parts, calls, reasoning: message.reasoning_content || message.reasoning || "" };
    }
    default:
      if (!message.tools?.length) return { role: "system", name, parts };
      if (parts.length > 0)
        throw createBadRequestError(`messages[${index}].content`, "A message that declares tools cannot have content.");
      return { role: "tools", tools: message.tools.map(decodeTool) };
  }
}

function decodePart(part: ChatMessage["content"][number]): Part {
  if (part.type === "image_url") return { type: "image", url: part.image_url.url };
  return part.type === "text" ? part : { type: "text", text: part.refusal };
}

/**
 * Removes and returns a trailing assistant message, if `prefix` (DeepSeek), `partial` (Moonshot) or
 * `continue_final_message` (SGLang) is set.
 */
function takePrefill(request: ChatRequest, messages: Message[]): Prefill | undefined {
  const requestMessage = request.messages.at(-1);
  const last = messages.at(-1);
  if (requestMessage?.role !== "assistant" || last?.role !== "assistant") return undefined;
  if (!(requestMessage.prefix || requestMessage.partial || request.continue_final_message)) return undefined;

  messages.pop();
  const texts = last.parts.filter((part) => part.type === "text");
  if (last.calls.length > 0 || texts.length < last.parts.length) {
    throw createBadRequestError(
      `messages[${messages.length}]`,
      "A message to be continued can contain only text and reasoning.",
    );
  }
  return { name: last.name, reasoning: last.reasoning, content: texts.map((part) => part.text).join("") };
}

function decodeTool({ function: { name, description, parameters, strict }, declaration }: ChatTool): Tool {
  return {
    name,
    description: description ?? undefined,
    parameters: parameters ?? undefined,
    strict: strict ?? false,
    declaration,
  };
}

function decodeToolChoice(choice: ChatRequest["tool_choice"]): ToolChoice {
  if (choice?.type === "function") return { mode: "named", allowedNames: [choice.function.name] };
  if (choice?.type !== "allowed_tools") return { mode: choice?.type ?? "auto" };
  return {
    mode: choice.allowed_tools.mode,
    allowedNames: choice.allowed_tools.tools.map((tool) => tool.function.name),
  };
}

function decodeFormat(format: ChatRequest["response_format"]): Conversation["format"] {
  if (format?.type === "json_schema") return decodeSchemaFormat(format.json_schema);
  return format?.type === "json_object" ? { type: "json_object" } : undefined;
}

function decodeThinking(request: ChatRequest): boolean | undefined {
  const fromKwargs = request.chat_template_kwargs?.thinking ?? request.chat_template_kwargs?.enable_thinking;
  if (typeof fromKwargs === "boolean") return fromKwargs;
  if (request.thinking?.type) return request.thinking.type !== "disabled";
  const effort = request.reasoning_effort ?? request.reasoning?.effort;
  if (effort) return effort !== "none";
  return getRequestedEffort(request) === "none" ? false : undefined;
}

function decodeEffort(request: ChatRequest): Conversation["effort"] {
  const effort = getRequestedEffort(request);
  return effort === "none" ? undefined : effort;
}

function getRequestedEffort({
  chat_template_kwargs: kwargs,
  ...request
}: ChatRequest): ChatRequest["reasoning_effort"] {
  const fromKwargs = kwargs?.reasoning_effort ?? kwargs?.thinking_effort;
  return fromKwargs ?? request.thinking?.effort ?? request.reasoning_effort ?? request.reasoning?.effort ?? undefined;
}
