import type { AssistantMessage, Conversation, Message, Part, ToolChoice } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import type { ReasoningCipher } from "../../core/reasoning-cipher.ts";
import { decodeSchemaFormat } from "../response-format.ts";
import type { InputItem, InputPart, ResponsesRequest } from "./schema.ts";
import { decodeTools, encodeCustomArguments, flattenToolName, type ToolNameMap } from "./tools.ts";

/** Adds to `toolNames` the entries that the encoder needs to translate tool calls back. */
export function decodeResponses(
  request: ResponsesRequest,
  cipher: ReasoningCipher,
  toolNames: ToolNameMap,
): Conversation {
  const effort = request.reasoning?.effort ?? undefined;
  const format = request.text?.format;
  const includesLogprobs = request.top_logprobs || request.include?.includes("message.output_text.logprobs");
  return {
    model: request.model,
    messages: decodeInput(request, cipher, toolNames),
    tools: request.tools ? decodeTools(request.tools, toolNames) : [],
    toolChoice: decodeToolChoice(request.tool_choice),
    parallelCalls: request.parallel_tool_calls ?? true,
    format:
      format?.type === "json_schema"
        ? decodeSchemaFormat(format)
        : format?.type === "json_object"
          ? { type: "json_object" }
          : undefined,
    thinking: effort === undefined ? undefined : effort !== "none",
    effort: effort === "none" ? undefined : effort,
    sampling: { maxTokens: request.max_output_tokens, temperature: request.temperature, topP: request.top_p },
    stop: [],
    choices: 1,
    retainsOutput: true,
    logprobs: includesLogprobs ? (request.top_logprobs ?? 0) : undefined,
    stream: request.stream ?? false,
    cacheUser: request.user_id,
    cacheKey: request.prompt_cache_key,
  };
}

/** Consecutive reasoning items, assistant messages and calls are merged into one assistant message. */
function decodeInput(
  { instructions, input }: ResponsesRequest,
  cipher: ReasoningCipher,
  toolNames: ToolNameMap,
): Message[] {
  const messages: Message[] = instructions ? [{ role: "system", parts: [{ type: "text", text: instructions }] }] : [];
  let previous: InputItem | undefined;
  for (const item of input) {
    switch (item.type) {
      case undefined:
      case "message": {
        const parts = item.content.map(decodePart);
        if (item.role === "assistant") appendAssistantParts(getOrAppendAssistantMessage(messages), parts, previous);
        else messages.push({ role: item.role === "user" ? "user" : "system", parts });
        break;
      }
      case "reasoning": {
        const text = decodeReasoning(item, cipher);
        if (text) getOrAppendAssistantMessage(messages).reasoning += text;
        break;
      }
      case "function_call":
        getOrAppendAssistantMessage(messages).calls.push({
          id: item.call_id,
          name: flattenToolName(item),
          arguments: item.arguments ?? "{}",
        });
        break;
      case "custom_tool_call":
        getOrAppendAssistantMessage(messages).calls.push({
          id: item.call_id,
          name: flattenToolName(item),
          arguments: encodeCustomArguments(item.input),
        });
        break;
      case "function_call_output":
      case "custom_tool_call_output":
        messages.push({ role: "tool", callId: item.call_id, parts: item.output.map(decodePart) });
        break;
      case "additional_tools":
        messages.push({ role: "tools", tools: decodeTools(item.tools, toolNames) });
        break;
    }
    previous = item;
  }

  // A client that retries an interrupted stream resends its partial reasoning. Drop it, to restart the turn.
  const last = messages.at(-1);
  if (last?.role === "assistant" && last.parts.length === 0 && last.calls.length === 0) messages.pop();
  if (messages.length === 0) throw createBadRequestError("input", "input must contain at least one message.");
  return messages;
}

function getOrAppendAssistantMessage(messages: Message[]): AssistantMessage {
  const last = messages.at(-1);
  if (last?.role === "assistant") return last;
  const turn: AssistantMessage = { role: "assistant", parts: [], calls: [], reasoning: "" };
  messages.push(turn);
  return turn;
}

/** Text that was interrupted by a call or by reasoning is concatenated into one part, as in Chat Completions. */
function appendAssistantParts(turn: AssistantMessage, parts: Part[], previous: InputItem | undefined): void {
  const last = turn.parts.at(-1);
  const isContinuation = previous !== undefined && !("role" in previous);
  parts.forEach((part, index) => {
    if (index === 0 && isContinuation && last?.type === "text" && part.type === "text") last.text += part.text;
    else turn.parts.push(part);
  });
}

/** Prefers the plaintext `content`, which avoids decrypting `encrypted_content`. */
function decodeReasoning(item: InputItem & { type: "reasoning" }, cipher: ReasoningCipher): string | undefined {
  return (
    item.content?.map(getText).join("") ||
    cipher.decrypt(item.encrypted_content) ||
    item.summary?.map(getText).join("\n\n")
  );
}

function getText({ text }: { text: string }): string {
  return text;
}

function decodePart(part: InputPart): Part {
  if (part.type === "input_image") return { type: "image", url: part.image_url };
  return { type: "text", text: part.type === "refusal" ? part.refusal : part.text };
}

function decodeToolChoice(choice: ResponsesRequest["tool_choice"]): ToolChoice {
  if (choice === undefined) return { mode: "auto" };
  if ("name" in choice) return { mode: "named", allowedNames: [flattenToolName(choice)] };
  if (choice.type !== "allowed_tools") return { mode: choice.type };
  return { mode: choice.mode, allowedNames: choice.tools.filter((tool) => tool !== null).map(flattenToolName) };
}
