/** Rewrites a conversation so that its template drops none of it. */
import type { AssistantMessage, Message, Part, ResponseFormat, ToolDeclaration } from "../../core/conversation.ts";
import { PYTHON_STYLE, writeJson } from "../../core/json/write.ts";
import type { PromptRequest } from "../family.ts";
import { indexCallsById } from "../history.ts";
import type { TemplateCapabilities } from "./capabilities.ts";

type TemplateMessage = Exclude<Message, ToolDeclaration>;

export function normalizeMessages(
  { messages, format }: PromptRequest,
  capabilities: TemplateCapabilities,
  partSeparator: string,
): TemplateMessage[] {
  let normalized = messages.filter((message) => message.role !== "tools");
  const joinParagraphs = (first: Part[], second: Part[]): Part[] => {
    const texts = [first, second].map((parts) => joinParts(parts, partSeparator)).filter(Boolean);
    return [{ type: "text", text: texts.join("\n\n") }];
  };

  if (capabilities.dropsLaterSystem) {
    const firstNonSystemIndex = normalized.findIndex(({ role }) => role !== "system");
    const leading = firstNonSystemIndex < 0 ? normalized : normalized.slice(0, firstNonSystemIndex);
    const rest = normalized
      .slice(leading.length)
      .map((message): TemplateMessage => (message.role === "system" ? { ...message, role: "user" } : message));
    const merged = leading.map(({ parts }) => joinParts(parts, partSeparator)).join("\n\n");
    normalized = leading.length > 0 ? [{ role: "system", parts: [{ type: "text", text: merged }] }, ...rest] : rest;
  }
  if (capabilities.rejectsContentAndReasoningWithCalls) {
    normalized = normalized.map((message) => {
      if (message.role !== "assistant" || message.calls.length === 0 || !message.reasoning) return message;
      const reasoning = joinParts(joinParagraphs([{ type: "text", text: message.reasoning }], message.parts), "");
      return { ...message, reasoning, parts: [] };
    });
  }
  if (capabilities.dropsLaterCalls) normalized = splitParallelCalls(normalized);
  if (!format) return normalized;

  const instruction: Part[] = [{ type: "text", text: buildFormatInstruction(format) }];
  const [first, ...rest] = normalized;
  if (!first || (capabilities.supportsSystemRole && first.role !== "system"))
    return [{ role: "system", parts: instruction }, ...normalized];
  return [{ ...first, parts: joinParagraphs(first.parts, instruction) }, ...rest];
}

export function joinParts(parts: Part[], separator: string): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join(separator);
}

function buildFormatInstruction(format: ResponseFormat): string {
  if (format.type === "json_object") return "Give your answer as one JSON object.";
  return `Give your answer as JSON that follows this schema:\n${writeJson(format.schema, PYTHON_STYLE)}`;
}

/** Gives each tool call its own assistant message, followed by its results. */
function splitParallelCalls(messages: TemplateMessage[]): TemplateMessage[] {
  const turns: TemplateMessage[][] = [];
  let [first, callIndexes] = [0, new Map<string, number>()];
  for (const message of messages) {
    const callIndex = message.role === "tool" ? callIndexes.get(message.callId) : undefined;
    if (callIndex !== undefined) turns[first + callIndex]?.push(message);
    else if (message.role === "assistant" && message.calls.length > 1) {
      [first, callIndexes] = [turns.length, indexCallsById(message.calls)];
      for (const turn of splitByCall(message)) turns.push([turn]);
    } else {
      if (message.role !== "tool") callIndexes = new Map();
      turns.push([message]);
    }
  }
  return turns.flat();
}

function splitByCall(message: AssistantMessage): AssistantMessage[] {
  return message.calls.map((call, index) => ({
    ...message,
    ...(index > 0 && { reasoning: "", parts: [] }),
    calls: [call],
  }));
}
