import type { Message } from "../../core/conversation.ts";
import type { Family } from "../../families/family.ts";
import type { TemplateSource } from "../../families/template/source.ts";
import { attachTemplate } from "../../simulator/mock-template/template.ts";
import { buildTextRequest, buildToolCallRequest, TOOL_NAME } from "./probe-requests.ts";

const CALL = { id: "1", name: TOOL_NAME, arguments: '{"word":"hello"}' };
const TOOL_CALL_MESSAGES: Message[] = [
  { role: "assistant", reasoning: "Call it.", parts: [], calls: [CALL] },
  { role: "tool", callId: CALL.id, parts: [{ type: "text", text: "Done." }] },
];

/**
 * Returns the special tokens in the family's rendering of a conversation with reasoning and a tool call. A template
 * family without `template` uses the simulator's mock template.
 */
export function getSpecialTokens(family: Family, template?: TemplateSource): string[] {
  const [baseRequest, followUp] = family.supportsTools
    ? [buildToolCallRequest(), TOOL_CALL_MESSAGES]
    : [buildTextRequest("Hello.", 1), []];
  const reasoningSettings = { thinking: true, effort: family.efforts.defaultLevel, launchEfforts: false };
  const request = { ...baseRequest, ...reasoningSettings, messages: [...baseRequest.messages, ...followUp] };
  const { segments } = family.renderPrompt(attachTemplate(family, request, template));
  return [...new Set(findSpecialTokens(family, segments.join("")))];
}

/** Describes how the family starts a call to `TOOL_NAME`: a special token, then plain text such as `invoke name="f`. */
export function getCallOpening(family: Family): { specialToken: string; isInText(text: string): boolean } {
  const rendered = family.renderAssistantOutput({ reasoning: "", content: "", calls: [CALL] }, false);
  const opening = rendered.slice(0, rendered.indexOf(TOOL_NAME) + TOOL_NAME.length);
  const specialToken = findSpecialTokens(family, opening).at(-1) ?? "";
  const text = opening.slice(opening.lastIndexOf(specialToken) + specialToken.length);
  // The tool name alone could occur in prose, so in that case also match up to the first argument key.
  const suffix = text === TOOL_NAME ? rendered.slice(opening.length).replace(/(?<=word).*/s, "") : "";
  const stripSpecialTokens = (markup: string): string =>
    markup.replace(new RegExp(`${family.promptTokens.specialTokenPattern.source}|\\s`, "g"), "");
  return { specialToken, isInText: (output) => stripSpecialTokens(output).includes(stripSpecialTokens(text + suffix)) };
}

function findSpecialTokens({ promptTokens }: Family, text: string): string[] {
  return text.match(new RegExp(promptTokens.specialTokenPattern, "g")) ?? [];
}
