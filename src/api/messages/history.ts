import type { AssistantMessage, Message, Part, Tool } from "../../core/conversation.ts";
import { writeJson } from "../../core/json/write.ts";
import type { ReasoningCipher } from "../../core/reasoning-cipher.ts";
import type { DeferredToolSet } from "./deferred-tools.ts";
import type { Content, ContentBlock, MessagesRequest, ResultBlock } from "./schema.ts";

// Metadata that Claude Code inserts. It changes between requests, so it is stripped to keep the prefix cache valid.
const BILLING_HEADER = /^x-anthropic-billing-header:.*\n*/;
const REMAINING_TOKENS_NOTICE =
  /\n{0,2}(?:<system-reminder>\n?<total_tokens>[^<]* left<\/total_tokens>\n?<\/system-reminder>|<total_tokens>[^<]* left<\/total_tokens>)/g;

/** Decodes `system` and `messages`. A deferred tool is declared at the position where it is loaded. */
export function decodeHistory(request: MessagesRequest, toolSet: DeferredToolSet, cipher: ReasoningCipher): Message[] {
  const history: Message[] = [];
  const lastUserIndex = request.messages.findLastIndex(({ role }) => role === "user");
  appendSystemMessage(history, request.system ?? []);
  for (const [index, message] of request.messages.entries()) {
    if (message.role === "user") {
      appendUserMessage(history, message.content, toolSet);
    } else if (message.role === "assistant") {
      declareTools(history, toolSet.takeNewlyLoaded());
      appendAssistantMessage(history, decodeAssistant(message.content, cipher));
    } else {
      for (const block of message.content) if (block.type !== "text") toolSet.applyChange(block);
      if (message.clear_at !== "next_user_message" || index > lastUserIndex)
        appendSystemMessage(history, message.content);
    }
  }
  return history;
}

export function declareTools(history: Message[], tools: Tool[]): void {
  if (tools.length > 0) history.push({ role: "tools", tools });
}

function appendSystemMessage(history: Message[], blocks: Content<"system">): void {
  const parts: Part[] = [];
  for (const block of blocks) {
    if (block.type !== "text") continue;
    const text = block.text.replace(BILLING_HEADER, "");
    const strippedText = text.includes("<total_tokens>") ? text.replace(REMAINING_TOKENS_NOTICE, "") : text;
    if (strippedText === block.text || strippedText.trim() !== "") parts.push({ type: "text", text: strippedText });
  }
  if (parts.length > 0) history.push({ role: "system", parts });
}

/** Tool results are emitted before the message's other blocks, because they must directly follow their calls. */
function appendUserMessage(history: Message[], blocks: Content<"user">, toolSet: DeferredToolSet): void {
  const parts: Part[] = [];
  const initialLength = history.length;
  for (const block of blocks) {
    if (block.type !== "tool_result") appendContentBlock(parts, block);
    else history.push({ role: "tool", callId: block.tool_use_id, parts: decodeResult(block, toolSet) });
  }
  if (parts.length > 0 || history.length === initialLength) history.push({ role: "user", parts });
}

function decodeResult({ content, is_error: isError }: ResultBlock, toolSet: DeferredToolSet): Part[] {
  const parts: Part[] = [];
  for (const block of content) {
    if (block.type === "tool_reference") {
      toolSet.loadTool(block.tool_name);
      parts.push({ type: "text", text: `The tool ${block.tool_name} is now available.\n` });
    } else {
      appendContentBlock(parts, block);
    }
  }
  // No family has an error marker for tool results, so an empty result with `is_error` would look like success.
  return isError && parts.length === 0 ? [{ type: "text", text: "Error" }] : parts;
}

function appendContentBlock(parts: Part[], block: ContentBlock): void {
  if (block.type === "text") {
    parts.push(block);
  } else if (block.type === "image") {
    const { source } = block;
    const url = source.type === "url" ? source.url : `data:${source.media_type};base64,${source.data}`;
    parts.push({ type: "image", url });
  } else if (block.type === "search_result") {
    parts.push({
      type: "text",
      text: joinLines(block.title, block.source, block.content.map(({ text }) => text).join("\n")),
    });
  } else if (block.source.type === "text") {
    parts.push({ type: "text", text: joinLines(block.title, block.context, block.source.data) });
  } else {
    if (block.title || block.context) parts.push({ type: "text", text: joinLines(block.title, block.context) });
    for (const inner of block.source.content) appendContentBlock(parts, inner);
  }
}

/** Ends with a newline, because some families concatenate parts without a separator. */
function joinLines(...texts: (string | null | undefined)[]): string {
  return `${texts.filter(Boolean).join("\n")}\n`;
}

/** The text blocks of one assistant message are segments of one output, so they are joined without a separator. */
function decodeAssistant(blocks: Content<"assistant">, cipher: ReasoningCipher): AssistantMessage {
  const message: AssistantMessage = { role: "assistant", reasoning: "", parts: [], calls: [] };
  let text = "";
  for (const block of blocks) {
    if (block.type === "text") text += block.text;
    else if (block.type === "thinking") message.reasoning += block.thinking || (cipher.decrypt(block.signature) ?? "");
    else if (block.type === "tool_use")
      message.calls.push({ id: block.id, name: block.name, arguments: writeJson(block.input) });
  }
  if (text !== "") message.parts.push({ type: "text", text });
  return message;
}

/** Merges consecutive assistant messages, because a client may send each block of one response as its own message. */
function appendAssistantMessage(history: Message[], next: AssistantMessage): void {
  const last = history.at(-1);
  if (last?.role !== "assistant" || (last.parts.length > 0 && last.calls.length + next.calls.length === 0)) {
    history.push(next);
    return;
  }
  last.reasoning += next.reasoning;
  for (const part of next.parts) last.parts.push(part);
  for (const call of next.calls) last.calls.push(call);
}
