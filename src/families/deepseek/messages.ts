import {
  getAllTools,
  type Message,
  type Part,
  type Tool,
  type ToolDeclaration,
  type ToolResult,
} from "../../core/conversation.ts";
import { PYTHON_STYLE, writeJson } from "../../core/json/write.ts";
import type { PromptRequest } from "../family.ts";
import { indexCallsById } from "../history.ts";
import type { PromptWriter } from "../prompt-writer.ts";
import { RESPONSE_SCHEMA, type ToolInstructions } from "./instructions.ts";

export type TurnMessage = Exclude<Message, ToolDeclaration>;

/** The leading system text of a prompt, and the messages that follow it. */
interface PromptSections {
  /** There is a leading system message, even if its text is empty. */
  hasSystem: boolean;
  system: Part[];
  turns: TurnMessage[];
}

/** The leading system text comes from the first message only, or from all system messages at any index. */
export function splitSystemText(messages: Message[], system: "first" | "all"): PromptSections {
  const turnMessages = messages.filter((message) => message.role !== "tools");
  const isLeadingSystem = ({ role }: TurnMessage, index: number): boolean =>
    role === "system" && (system === "all" || index === 0);
  return {
    hasSystem: turnMessages.some(isLeadingSystem),
    system: turnMessages.filter(isLeadingSystem).flatMap(({ parts }) => (isEmpty(parts) ? [] : parts)),
    turns: sortResultsByCall(turnMessages.filter((message, index) => !isLeadingSystem(message, index))),
  };
}

/** True for exactly one empty text part. Two empty parts render as the blank line that separates them. */
function isEmpty([first, ...rest]: Part[]): boolean {
  return rest.length === 0 && first?.type === "text" && first.text === "";
}

/** DeepSeek has no instruction for `tool_choice: none`, so in that mode the prompt lists no tools. */
export function getVisibleTools(request: PromptRequest): Tool[] {
  return request.toolChoice.mode === "none" ? [] : getAllTools(request);
}

/** Writes the tools and the response format, which follow the leading system text. */
export function writeInstructions(
  writer: PromptWriter,
  request: PromptRequest,
  toolInstructions: ToolInstructions,
  jsonObjectInstruction: string,
): void {
  const tools = getVisibleTools(request);
  if (tools.length > 0) {
    writer
      .writeMarkup(`\n\n${toolInstructions.before}`)
      .writeText(tools.map(serializeTool).join("\n"))
      .writeMarkup(toolInstructions.after);
  }
  const { format } = request;
  if (format?.type === "json_object") writer.writeMarkup(`\n\n${jsonObjectInstruction}`);
  if (format?.type === "json_schema")
    writer.writeMarkup(`\n\n${RESPONSE_SCHEMA}`).writeText(writeJson(format.schema, PYTHON_STYLE));
}

function serializeTool({ name, description = "", parameters = {} }: Tool): string {
  return writeJson({ name, description, parameters }, PYTHON_STYLE);
}

/**
 * The prompt contains no call ids, so only order associates a result with its call. Results are reordered only among
 * themselves, and one whose id matches no call sorts as index 0.
 */
function sortResultsByCall(messages: TurnMessage[]): TurnMessage[] {
  const ordered = [...messages];
  let callIndexes = new Map<string, number>();
  let resultIndexes: number[] = [];
  const getCallIndex = ({ callId }: ToolResult): number => callIndexes.get(callId) ?? 0;
  const sortPendingResults = (): void => {
    const results = resultIndexes
      .map((messageIndex) => messages[messageIndex] as ToolResult)
      .sort((a, b) => getCallIndex(a) - getCallIndex(b));
    for (const [index, messageIndex] of resultIndexes.entries()) ordered[messageIndex] = results[index] as ToolResult;
    resultIndexes = [];
  };
  for (const [index, message] of messages.entries()) {
    if (message.role === "tool") resultIndexes.push(index);
    else if (message.role !== "user" && resultIndexes.length > 0) sortPendingResults();
    if (message.role === "assistant" && message.calls.length > 0) callIndexes = indexCallsById(message.calls);
  }
  sortPendingResults();
  return ordered;
}
