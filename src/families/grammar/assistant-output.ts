import { tryParseJson } from "../../core/json/parse.ts";
import { getOrderedEntries, isJsonObject, type Json } from "../../core/json/value.ts";
import type { AssistantOutput } from "../family.ts";
import { formatArgumentValue } from "../history.ts";
import { getJsonType } from "./schema.ts";
import { type CallSyntax, type Delimiters, formatKey, getKeySuffix, type Syntax } from "./syntax.ts";

/** Renders `output` as a model with this syntax would generate it. */
export function renderAssistantOutput(
  { reasoning, answer, calls }: Syntax,
  output: AssistantOutput,
  thinking: boolean,
): string {
  const reasoningText = thinking || reasoning.always ? wrapText(reasoning, thinking ? output.reasoning : "") : "";
  if (!calls || output.calls.length === 0) return reasoningText + wrapText(answer, output.content);
  const blockPrefix = output.content ? wrapText(calls.preamble, output.content) : (calls.framing ?? "");
  const callTexts = output.calls.map((call, callIndex) => renderCall(calls, call, callIndex));
  return reasoningText + blockPrefix + wrapText(calls, callTexts.join(calls.separator ?? ""));
}

function renderCall(
  { call, arguments: argumentSyntax }: CallSyntax,
  { name, arguments: json }: AssistantOutput["calls"][number],
  callIndex: number,
): string {
  const number = call.numberedFrom === undefined ? "" : call.numberedFrom + callIndex;
  const body = renderArguments(argumentSyntax, json) || (call.blank ?? "");
  return call.open(name) + number + call.beforeArguments + body + call.close;
}

function renderArguments(tags: CallSyntax["arguments"], json: string): string {
  if (tags === "json") return json;
  return parseArgumentEntries(json)
    .map(
      ([key, value]) =>
        tags.beforeKey +
        formatKey(tags, key) +
        getKeySuffix(tags, getJsonType(value)) +
        formatArgumentValue(value) +
        tags.close,
    )
    .join("");
}

/** Parses a call's arguments into one entry per tag. Like V4.1's encoder, it accepts a double-encoded JSON object. */
export function parseArgumentEntries(text: string): [string, Json][] {
  const parsed = tryParseJson(text);
  const value = typeof parsed === "string" ? tryParseJson(parsed) : parsed;
  return isJsonObject(value) ? getOrderedEntries(value) : [["arguments", text]];
}

function wrapText({ open = "", close = "" }: Partial<Delimiters> = {}, text: string): string {
  return open + text + close;
}
