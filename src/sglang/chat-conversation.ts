import { type Conversation, getAllTools, type Message, type Part } from "../core/conversation.ts";
import type { Effort } from "../core/effort.ts";
import { tryParseJson } from "../core/json/parse.ts";
import type { Json, JsonObject } from "../core/json/value.ts";
import { writeJson } from "../core/json/write.ts";
import { type ChatConversation, WORD_JOINER } from "./encoded-prompt.ts";

type ChatInput = Pick<Conversation, "messages" | "prefill" | "tools" | "toolChoice" | "parallelCalls" | "format"> & {
  thinking: boolean;
  effort: Effort;
  template?: { thinking: boolean | undefined; kwargs: JsonObject };
};

interface ChatEncodingOptions {
  /** Matches each of the model's special tokens. */
  specialTokenPattern: RegExp;
  partSeparator: string;
  /** The data URL for each image URL. */
  images: ReadonlyMap<string, string | undefined>;
}

/**
 * Encodes a preprocessed conversation as the members of a chat request. The upstream tokenizes the rendered prompt as
 * one string, so a word joiner is inserted into each special-token literal.
 */
export function encodeChatConversation(request: ChatInput, options: ChatEncodingOptions): ChatConversation {
  const tokenStartPattern = new RegExp(`(?=${options.specialTokenPattern.source}).`, "g");
  let hasWordJoiners = false;
  const members: ChatConversation["members"] = {};
  for (const [name, value] of Object.entries(buildMembers(request, options))) {
    if (value === undefined) continue;
    const serialized = writeJson(value);
    const escaped = serialized.replace(tokenStartPattern, `$&${WORD_JOINER}`);
    hasWordJoiners ||= escaped.length > serialized.length;
    members[name] = new TextEncoder().encode(escaped);
  }
  return { members, hasWordJoiners, toolConstraint: getToolConstraint(request) };
}

function getToolConstraint(request: ChatInput): ChatConversation["toolConstraint"] {
  const { mode } = request.toolChoice;
  const tools = getAllTools(request);
  if (tools.length === 0 || mode === "none") return undefined;
  if (mode !== "auto") return "forced";
  if (request.format) return "with-format";
  return tools.some((tool) => tool.strict) ? "strict" : undefined;
}

function buildMembers(request: ChatInput, options: ChatEncodingOptions): Record<string, Json | undefined> {
  const { prefill, toolChoice, format, thinking, effort, template } = request;
  const tools = getAllTools(request).map((tool) => tool.declaration);
  const messages = request.messages.flatMap((message) => encodeMessage(message, options));
  if (prefill)
    messages.push({
      role: "assistant",
      content: prefill.content.toWellFormed(),
      reasoning_content: prefill.reasoning.toWellFormed(),
    });
  const { mode, allowedNames: [name = ""] = [] } = toolChoice;
  const isForced = getToolConstraint(request) === "forced";
  const schema = format?.type === "json_schema" && { json_schema: { name: "response", schema: format.schema } };
  return {
    messages,
    // Dynamo requires both fields.
    ...(prefill && { continue_final_message: true, add_generation_prompt: false }),
    ...(tools.length > 0 && {
      tools,
      tool_choice: mode === "named" ? { type: "function", function: { name } } : mode,
      parallel_tool_calls: request.parallelCalls,
    }),
    response_format: format && !isForced ? { type: format.type, ...schema } : undefined,
    // Families use different names for the same setting, so each name is sent.
    chat_template_kwargs: {
      ...template?.kwargs,
      // If neither the request nor the config sets `thinking`, the template's default applies.
      ...(!(template && template.thinking === undefined) && { thinking, enable_thinking: thinking }),
      ...(thinking && { reasoning_effort: effort, thinking_effort: effort }),
    },
  };
}

function encodeMessage(message: Message, options: ChatEncodingOptions): Json[] {
  if (message.role === "tools") return [];
  const common = {
    role: message.role,
    content: encodeParts(message.parts, options),
    ...(message.name && { name: message.name.toWellFormed() }),
  };
  if (message.role === "tool") return [{ ...common, tool_call_id: message.callId }];
  if (message.role !== "assistant") return [common];
  const calls = message.calls.map(({ id, name, arguments: text }) => {
    // Serialized again, so that a JSON escape cannot hide a special-token literal.
    const parsed = tryParseJson(text);
    return { id, type: "function", function: { name, arguments: parsed === undefined ? text : writeJson(parsed) } };
  });
  return [
    { ...common, reasoning_content: message.reasoning.toWellFormed(), ...(calls.length > 0 && { tool_calls: calls }) },
  ];
}

/** Concatenates adjacent text parts here, so that the upstream cannot form a special token by concatenating them. */
function encodeParts(parts: Part[], { partSeparator, images }: ChatEncodingOptions): Json {
  const mergedParts: Part[] = [];
  for (const part of parts) {
    const last = mergedParts.at(-1);
    if (last?.type === "text" && part.type === "text") last.text += partSeparator + part.text;
    else mergedParts.push({ ...part });
  }
  const encoded = mergedParts.map(
    (part): Json =>
      part.type === "text"
        ? { type: "text", text: part.text.toWellFormed() }
        : { type: "image_url", image_url: { url: images.get(part.url) ?? "" } },
  );
  const [first = { type: "text", text: "" }] = mergedParts;
  return mergedParts.length <= 1 && first.type === "text" ? first.text.toWellFormed() : encoded;
}
