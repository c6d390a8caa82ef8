import { tryParseJson } from "../core/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";
import type { PromptDelimiters } from "./prompt-delimiters.ts";
import { findSpecialTokens } from "./tokenizer.ts";

/** The parts of a prompt that the fake model uses. */
export interface ParsedPrompt {
  thinking: boolean;
  userText: string;
  /** Set if the last message is a tool result. */
  toolResult?: string;
  tools: { name: string; parameters: Json }[];
  responseSchema?: Json;
}

const MAX_QUOTE_LENGTH = 200;
const MARKUP = /<[/|｜]|<think>|｜|\[[BE]OS\]/;
const STRING_OR_BRACE = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}]/g;

export function parsePrompt(prompt: string, delimiters: PromptDelimiters): ParsedPrompt {
  const findEndOffset = (delimiter: string): number => {
    const offset = delimiter ? prompt.lastIndexOf(delimiter) : -1;
    return offset < 0 ? -1 : offset + delimiter.length;
  };
  const extractQuote = (offset: number): string =>
    offset < 0 ? "" : truncateAtMarkup(prompt.slice(offset, offset + MAX_QUOTE_LENGTH));
  const userTextOffset = findEndOffset(delimiters.beforeUserText);
  const toolResultOffset = findEndOffset(delimiters.beforeToolResult);
  const schemaOffset = findEndOffset(delimiters.beforeResponseSchema);
  const anyObject =
    findEndOffset(delimiters.jsonObjectInstruction) < 0 ? undefined : { properties: { simulated: { const: true } } };

  return {
    thinking:
      findEndOffset(delimiters.thinkingSuffix) >=
      Math.max(0, findEndOffset(delimiters.nonThinkingSuffix), findEndOffset(delimiters.endOfReasoning)),
    userText: extractQuote(userTextOffset).trim(),
    toolResult: toolResultOffset > userTextOffset ? extractQuote(toolResultOffset).trim() : undefined,
    tools:
      findEndOffset(delimiters.noToolCallsInstruction) < 0
        ? extractTools(prompt.slice(0, prompt.indexOf(delimiters.beforeUserText)))
        : [],
    responseSchema:
      anyObject ?? (schemaOffset < 0 ? undefined : extractJsonObjects(prompt.slice(schemaOffset)).next().value),
  };
}

function truncateAtMarkup(text: string): string {
  const [plain = ""] = text.split(MARKUP);
  const [specialToken] = findSpecialTokens(plain);
  return specialToken ? plain.slice(0, plain.indexOf(specialToken)) : plain;
}

function extractTools(preamble: string): ParsedPrompt["tools"] {
  return [...extractJsonObjects(preamble)].flatMap((object) => {
    const isWrapped = isJsonObject(object.function);
    const { name, parameters } = isWrapped ? (object.function as JsonObject) : object;
    return typeof name === "string" && (isWrapped || parameters) ? [{ name, parameters: parameters ?? {} }] : [];
  });
}

/** Yields the top-level JSON objects that are embedded in `text`. */
function* extractJsonObjects(text: string): Generator<JsonObject, undefined> {
  for (let start = text.indexOf('{"'); start >= 0; ) {
    const end = findObjectEnd(text, start);
    const value = tryParseJson(text.slice(start, end));
    if (isJsonObject(value)) yield value;
    start = text.indexOf('{"', end);
  }
}

function findObjectEnd(text: string, start: number): number {
  let depth = 0;
  for (const { 0: token, index } of text.slice(start).matchAll(STRING_OR_BRACE)) {
    if (token === "{") depth++;
    if (token === "}" && --depth === 0) return start + index + 1;
  }
  return text.length;
}
