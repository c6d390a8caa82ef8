/*
 * An assistant turn, with V4's tag names:
 *
 *   <｜Assistant｜><think>Look it up.</think>One moment.
 *
 *   <｜DSML｜tool_calls>
 *   <｜DSML｜invoke name="get_weather">
 *   <｜DSML｜parameter name="city" string="true">Oslo</｜DSML｜parameter>
 *   </｜DSML｜invoke>
 *   </｜DSML｜tool_calls><｜end▁of▁sentence｜>
 */
import type { AssistantMessage, Prefill } from "../../core/conversation.ts";
import { END_THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { AssistantOutput, Prompt } from "../family.ts";
import { parseArgumentEntries } from "../grammar/assistant-output.ts";
import { formatArgumentValue, getOutputStart } from "../history.ts";
import type { PromptTokens } from "../prompt-tokens.ts";
import { PromptWriter } from "../prompt-writer.ts";
import { DSML, EOS } from "./dialect.ts";

export const BOS = "<｜begin▁of▁sentence｜>";
export const SYSTEM = "<｜System｜>";
export const USER = "<｜User｜>";
export const ASSISTANT = "<｜Assistant｜>";

export const PROMPT_TOKENS: PromptTokens = {
  // `<｜/table>｜` has this typo in the tokenizer itself.
  specialTokenPattern: /<(?:｜[^\s<>｜]+(?:｜>|>｜)|\|\w+\|>|\/?think>|\/?dsml:)|｜DSML｜/,
  imagePlaceholder: "<｜deepseek_image｜>",
  partSeparator: "\n\n",
};

/** Each tag name with its DSML token prefix, as it appears after `<` or `</`. */
export interface DsmlTags {
  block: string;
  invoke: string;
  parameter: string;
}

export const V32_TAGS: DsmlTags = {
  block: `${DSML}function_calls`,
  invoke: `${DSML}invoke`,
  parameter: `${DSML}parameter`,
};
export const V4_TAGS: DsmlTags = { ...V32_TAGS, block: `${DSML}tool_calls` };
export const V41_TAGS: DsmlTags = { block: `${DSML} calls`, invoke: `${DSML} invoke`, parameter: `${DSML} parameter` };

/** Writes the part of a previous assistant turn that follows its reasoning. */
export function writeAnswer(writer: PromptWriter, tags: DsmlTags, { parts, calls }: AssistantMessage): void {
  writeCalls(writer.writeParts(parts), tags, calls);
  writer.writeMarkup(EOS);
}

/** Appends `prefill` and returns the prompt. `thinking` is true if the prompt has an unclosed `<think>`. */
export function finishWithPrefill(writer: PromptWriter, thinking: boolean, prefill: Prefill | undefined): Prompt {
  if (prefill && thinking) writer.writeText(prefill.reasoning).writeMarkup(prefill.content && END_THINK);
  return writer.writeText(prefill?.content ?? "").finish(getOutputStart(thinking, prefill));
}

export function renderAssistantOutput(
  tags: DsmlTags,
  { reasoning, content, calls }: AssistantOutput,
  thinking: boolean,
): string {
  const writer = new PromptWriter(PROMPT_TOKENS);
  if (thinking) writer.writeText(reasoning).writeMarkup(END_THINK);
  writeCalls(writer.writeText(content), tags, calls);
  return writer.toString();
}

function writeCalls(
  writer: PromptWriter,
  { block, invoke, parameter }: DsmlTags,
  calls: AssistantOutput["calls"],
): void {
  if (calls.length === 0) return;
  writer.writeMarkup(`\n\n<${block}>\n`);
  for (const call of calls) {
    writer.writeMarkup(`<${invoke} name="`).writeText(call.name).writeMarkup('">\n');
    writer.writeJoined(parseArgumentEntries(call.arguments), "\n", ([key, value]) => {
      writer.writeMarkup(`<${parameter} name="`).writeText(key);
      writer.writeMarkup(`" string="${typeof value === "string"}">`).writeText(formatArgumentValue(value));
      writer.writeMarkup(`</${parameter}>`);
    });
    writer.writeMarkup(`\n</${invoke}>\n`);
  }
  writer.writeMarkup(`</${block}>`);
}
