import type { AssistantMessage, Message, Tool, ToolCall, ToolResult } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import type { Json } from "../../core/json/value.ts";
import { PYTHON_SORTED_STYLE, writeJson } from "../../core/json/write.ts";
import type { Prompt, PromptRequest } from "../family.ts";
import { getOutputStart, indexCallsById } from "../history.ts";
import { PromptWriter } from "../prompt-writer.ts";
import { END_OF_MESSAGE, OPEN, SEP } from "./dialect.ts";
import {
  ADDITIONAL_TOOLS,
  buildEffortInstruction,
  JSON_OBJECT,
  RESPONSE_SCHEMA,
  TOOL_CHOICES,
  TOOLS,
} from "./instructions.ts";
import { closeTag, END_THINKING, endResponse, isBlank, openTag, PROMPT_TOKENS, writeAttribute } from "./markup.ts";

const END = closeTag("message") + END_OF_MESSAGE;

export function renderPrompt(request: PromptRequest): Prompt {
  const { messages, prefill, tools, toolChoice, format, thinking, effort } = request;
  const writer = new PromptWriter(PROMPT_TOKENS, request);
  declareTools(writer, TOOLS, tools);
  if (thinking) writeInstruction(writer, "thinking-effort", buildEffortInstruction(effort));
  writeMessages(writer, messages, thinking);

  const toolChoiceInstruction = TOOL_CHOICES[toolChoice.mode];
  if (toolChoiceInstruction) writeInstruction(writer, "tool-choice", toolChoiceInstruction);
  if (format?.type === "json_object") writeInstruction(writer, "response-format", JSON_OBJECT);
  if (format?.type === "json_schema") writeInstruction(writer, "response-format", RESPONSE_SCHEMA, format.schema);

  openMessage(writer, "assistant", prefill?.name).writeMarkup(openTag(thinking ? "think" : "response"));
  if (prefill && thinking) writer.writeText(prefill.reasoning).writeMarkup(prefill.content && END_THINKING);
  return writer.writeText(prefill?.content ?? "").finish(getOutputStart(thinking, prefill));
}

function writeInstruction(writer: PromptWriter, type: string, instruction: string, data?: Json): void {
  writer.writeMarkup(openTag(`message role="system" type="${type}"`) + instruction);
  if (data) writer.writeMarkup("\n```json\n").writeText(writeJson(data, PYTHON_SORTED_STYLE)).writeMarkup("\n```");
  writer.writeMarkup(END);
}

function declareTools(writer: PromptWriter, instruction: string, tools: Tool[]): void {
  const declarations = tools.map((tool) => tool.declaration);
  if (declarations.length > 0) writeInstruction(writer, "tool-declare", instruction, declarations);
}

function openMessage(writer: PromptWriter, role: string, name: string | undefined): PromptWriter {
  writer.writeMarkup(`${OPEN}message role="${role}"`);
  if (name) writeAttribute(writer, "name", name);
  return writer.writeMarkup(SEP);
}

/** The calls of the latest assistant message, and the number of tool results written since. */
interface ToolRound {
  calls: ToolCall[];
  callIndexes: Map<string, number>;
  resultCount: number;
}

function createToolRound(calls: ToolCall[]): ToolRound {
  return { calls, callIndexes: indexCallsById(calls), resultCount: 0 };
}

function writeMessages(writer: PromptWriter, messages: Message[], thinking: boolean): void {
  let round = createToolRound([]);
  const results: ToolResult[] = [];
  for (const [index, message] of messages.entries()) {
    switch (message.role) {
      case "tool":
        results.push(message);
        if (messages[index + 1]?.role !== "tool") writeResults(writer, results.splice(0), round);
        break;
      case "tools":
        declareTools(writer, ADDITIONAL_TOOLS, message.tools);
        break;
      case "assistant":
        writeAssistant(writer, message, thinking);
        round = createToolRound(message.calls);
        break;
      default:
        openMessage(writer, message.role, message.name).writeParts(message.parts).writeMarkup(END);
    }
  }
}

function writeAssistant(
  writer: PromptWriter,
  { name, reasoning, parts, calls }: AssistantMessage,
  thinking: boolean,
): void {
  openMessage(writer, "assistant", name).writeMarkup(openTag(thinking ? "think" : "response"));
  if (thinking) writer.writeText(isBlank(reasoning) ? "" : reasoning).writeMarkup(END_THINKING);
  endResponse(writer.writeParts(parts), calls);
  writer.writeMarkup(END);
}

/** If every result matches a call id, the results are sorted in call order and take their tool names from the calls. */
function writeResults(writer: PromptWriter, results: ToolResult[], round: ToolRound): void {
  const { calls, callIndexes } = round;
  const getCallIndex = ({ callId }: ToolResult): number => callIndexes.get(callId) ?? -1;
  const allMatched = results.every((result) => getCallIndex(result) >= 0);
  if (allMatched) results.sort((a, b) => getCallIndex(a) - getCallIndex(b));

  for (const result of results) {
    const name = allMatched ? calls[getCallIndex(result)]?.name : (result.name ?? calls[round.resultCount]?.name);
    if (name === undefined) {
      throw createBadRequestError(
        "messages",
        `The tool result "${result.callId}" matches no tool call id and has no name.`,
      );
    }
    writeAttribute(writer.writeMarkup(`${OPEN}message role="tool"`), "tool", name).writeMarkup(
      ` index="${++round.resultCount}"${SEP}`,
    );
    writer.writeParts(result.parts).writeMarkup(END);
  }
}
