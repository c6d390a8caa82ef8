import { EFFORT_SCORES } from "../../core/effort.ts";
import { END_THINK, THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { Prompt, PromptRequest } from "../family.ts";
import { PromptWriter } from "../prompt-writer.ts";
import {
  ABSOLUTE_EFFORT,
  BEYOND_EFFORT,
  buildNumericEffortInstruction,
  buildV4ToolInstructions,
  JSON_OBJECT,
  V4_JSON_OBJECT,
} from "./instructions.ts";
import {
  ASSISTANT,
  BOS,
  type DsmlTags,
  finishWithPrefill,
  PROMPT_TOKENS,
  SYSTEM,
  USER,
  V4_TAGS,
  V41_TAGS,
  writeAnswer,
} from "./markup.ts";
import { getVisibleTools, splitSystemText, type TurnMessage, writeInstructions } from "./messages.ts";

export function renderV4(request: PromptRequest): Prompt {
  const { system, turns } = splitSystemText(request.messages, "all");
  const writer = new PromptWriter(PROMPT_TOKENS, request).writeMarkup(BOS);
  if (request.thinking) writer.writeMarkup(getEffortInstruction(request));
  writeInstructions(writer.writeParts(system), request, buildV4ToolInstructions(V4_TAGS), V4_JSON_OBJECT);
  return finishWithTurns(writer, request, turns, V4_TAGS);
}

export function renderV41(request: PromptRequest): Prompt {
  const { thinking, effort, format } = request;
  const { hasSystem, system, turns } = splitSystemText(request.messages, "first");
  const writer = new PromptWriter(PROMPT_TOKENS, request).writeMarkup(BOS);
  if (thinking || format || hasSystem || getVisibleTools(request).length > 0) writer.writeMarkup(SYSTEM);
  if (thinking)
    writer.writeMarkup(buildNumericEffortInstruction(typeof effort === "number" ? effort : EFFORT_SCORES[effort]));
  writeInstructions(writer.writeParts(system), request, buildV4ToolInstructions(V41_TAGS), JSON_OBJECT);
  return finishWithTurns(writer, request, turns, V41_TAGS);
}

function getEffortInstruction({ effort, launchEfforts }: PromptRequest): string {
  if (effort === "max") return launchEfforts ? ABSOLUTE_EFFORT : BEYOND_EFFORT;
  return effort === "high" && !launchEfforts ? ABSOLUTE_EFFORT : "";
}

function finishWithTurns(writer: PromptWriter, request: PromptRequest, turns: TurnMessage[], tags: DsmlTags): Prompt {
  const { thinking, prefill } = request;
  const keepsReasoning = thinking && getVisibleTools(request).length > 0;
  // Adjacent user messages and results share one turn.
  let inUserTurn = false;

  for (const turn of turns) {
    const fromUser = turn.role === "user" || turn.role === "tool";
    if (fromUser) writer.writeMarkup(inUserTurn ? "\n\n" : USER);
    inUserTurn = fromUser;
    switch (turn.role) {
      case "system":
        writer.writeMarkup(SYSTEM).writeParts(turn.parts);
        break;
      case "user":
        writer.writeParts(turn.parts);
        break;
      case "tool":
        writer.writeMarkup("<tool_result>").writeParts(turn.parts).writeMarkup("</tool_result>");
        break;
      case "assistant":
        writer.writeMarkup(ASSISTANT);
        if (keepsReasoning) writer.writeMarkup(THINK).writeText(turn.reasoning);
        writeAnswer(writer.writeMarkup(END_THINK), tags, turn);
    }
  }
  writer.writeMarkup(ASSISTANT + (thinking ? THINK : END_THINK));
  return finishWithPrefill(writer, thinking, prefill);
}
