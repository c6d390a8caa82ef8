/*
 * An assistant turn in XTML, with line breaks added for readability:
 *
 *   <|open|>message role="assistant"<|sep|>
 *   <|open|>think<|sep|>Look it up.<|close|>think<|sep|>
 *   <|open|>response<|sep|>One moment.<|close|>response<|sep|>
 *   <|open|>tools<|sep|><|open|>call tool="get_weather" index="1"<|sep|>
 *   <|open|>argument key="city" type="string"<|sep|>Oslo<|close|>argument<|sep|>
 *   <|close|>call<|sep|><|close|>tools<|sep|>
 *   <|close|>message<|sep|><|end_of_msg|>
 */

import { tryParseJson } from "../../core/json/parse.ts";
import { getOrderedEntries, isJsonObject } from "../../core/json/value.ts";
import { assertWithinLimit } from "../../core/request-limits.ts";
import type { AssistantOutput } from "../family.ts";
import { getJsonType } from "../grammar/schema.ts";
import { formatArgumentValue } from "../history.ts";
import type { PromptTokens } from "../prompt-tokens.ts";
import { PromptWriter } from "../prompt-writer.ts";
import { CLOSE, OPEN, SEP } from "./dialect.ts";

export const PROMPT_TOKENS: PromptTokens = {
  specialTokenPattern: /<(?:\|\w+\|>|osagent_mode>)|\[(?:BOS|EOS|EOT|UNK|PAD|start_header_id|end_header_id)\]/,
  imagePlaceholder: "<|media_pad|>",
  partSeparator: "",
};

export const openTag = (tag: string): string => OPEN + tag + SEP;
export const closeTag = (tag: string): string => CLOSE + tag + SEP;

/** Closes the think element and opens the response element. */
export const END_THINKING: string = closeTag("think") + openTag("response");

/** Uses Python's definition of whitespace, as Moonshot's encoder does. `trim` differs on six characters. */
export function isBlank(text: string): boolean {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: Python counts these four separators as whitespace.
  return !/[^\p{White_Space}\x1c-\x1f]/u.test(text);
}

/** Escaping can multiply a value's length by six. */
const MAX_ATTRIBUTE_LENGTH = 16_384;

export function escapeAttribute(value: string): string {
  assertWithinLimit("messages", "characters in a name or an argument key", value.length, MAX_ATTRIBUTE_LENGTH);
  return value.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
}

/** Writes ` name="value"` for a value that came from the request. */
export function writeAttribute(writer: PromptWriter, name: string, value: string): PromptWriter {
  return writer.writeMarkup(` ${name}="`).writeText(escapeAttribute(value)).writeMarkup('"');
}

export function renderAssistantOutput({ reasoning, content, calls }: AssistantOutput, thinking: boolean): string {
  const writer = new PromptWriter(PROMPT_TOKENS);
  if (thinking) writer.writeText(reasoning).writeMarkup(END_THINKING);
  endResponse(writer.writeText(content), calls);
  return writer.writeMarkup(closeTag("message")).toString();
}

/** Closes the response element and writes the tool calls that follow it. */
export function endResponse(writer: PromptWriter, calls: AssistantOutput["calls"]): void {
  writer.writeMarkup(closeTag("response"));
  if (calls.length === 0) return;
  writer.writeMarkup(openTag("tools"));
  for (const [index, call] of calls.entries()) {
    writeAttribute(writer.writeMarkup(`${OPEN}call`), "tool", call.name).writeMarkup(` index="${index + 1}"${SEP}`);
    writeArguments(writer, call.arguments);
    writer.writeMarkup(closeTag("call"));
  }
  writer.writeMarkup(closeTag("tools"));
}

function writeArguments(writer: PromptWriter, text: string): void {
  const parsed = isBlank(text) ? {} : tryParseJson(text);
  if (!isJsonObject(parsed)) {
    writer.writeMarkup(openTag('json type="object"')).writeText(text).writeMarkup(closeTag("json"));
    return;
  }
  for (const [key, value] of getOrderedEntries(parsed)) {
    writeAttribute(writer.writeMarkup(`${OPEN}argument`), "key", key).writeMarkup(
      ` type="${getJsonType(value)}"${SEP}`,
    );
    writer.writeText(formatArgumentValue(value)).writeMarkup(closeTag("argument"));
  }
}
