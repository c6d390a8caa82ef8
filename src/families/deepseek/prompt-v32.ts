import { END_THINK, THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { Prompt, PromptRequest } from "../family.ts";
import { PromptWriter } from "../prompt-writer.ts";
import { JSON_OBJECT, V32_TOOL_INSTRUCTIONS } from "./instructions.ts";
import { ASSISTANT, BOS, finishWithPrefill, PROMPT_TOKENS, USER, V32_TAGS, writeAnswer } from "./markup.ts";
import { splitSystemText, type TurnMessage, writeInstructions } from "./messages.ts";

export function renderV32(request: PromptRequest): Prompt {
  const { system, turns } = splitSystemText(request.messages, "first");
  const writer = new PromptWriter(PROMPT_TOKENS, request).writeMarkup(BOS).writeParts(system);
  writeInstructions(writer, request, V32_TOOL_INSTRUCTIONS, JSON_OBJECT);
  const isReasoning = writeTurns(writer, turns, request.thinking);
  return finishWithPrefill(writer, isReasoning, request.prefill);
}

/**
 * In V3.2, a user message or a complete block of tool results opens the next assistant turn, and reasoning is kept only
 * after the last user message. As in DeepSeek's encoder, a system message or an incomplete block opens no turn. Returns
 * whether the prompt has an unclosed `<think>`.
 */
function writeTurns(writer: PromptWriter, turns: TurnMessage[], thinking: boolean): boolean {
  const lastUserIndex = turns.findLastIndex(({ role }) => role === "user");
  let isReasoning = false;
  let pendingResultCount = 0;

  for (const [index, turn] of turns.entries()) {
    const keepsReasoning = thinking && index >= lastUserIndex;
    const openAssistantTurn = (header: string): void => {
      writer.writeMarkup(header + (keepsReasoning ? THINK : END_THINK));
      isReasoning = keepsReasoning;
    };
    switch (turn.role) {
      case "system":
        writer.writeParts(turn.parts);
        break;
      case "user":
        writer.writeMarkup(USER).writeParts(turn.parts);
        openAssistantTurn(ASSISTANT);
        break;
      case "assistant":
        if (keepsReasoning) writer.writeText(turn.reasoning).writeMarkup(END_THINK);
        writeAnswer(writer, V32_TAGS, turn);
        isReasoning = false;
        pendingResultCount = turn.calls.length;
        // A final assistant message that is not a prefill is complete, so DeepSeek's API opens a new turn.
        if (index === turns.length - 1) openAssistantTurn(ASSISTANT);
        break;
      case "tool":
        if (turns[index - 1]?.role !== "tool") writer.writeMarkup("\n\n<function_results>");
        writer.writeMarkup("\n<result>").writeParts(turn.parts).writeMarkup("</result>");
        if (--pendingResultCount <= 0 && turns[index + 1]?.role !== "tool")
          openAssistantTurn("\n</function_results>\n\n");
    }
  }
  return isReasoning;
}
