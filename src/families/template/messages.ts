import type { ToolCall } from "../../core/conversation.ts";
import { tryParseJson } from "../../core/json/parse.ts";
import { isJsonObject } from "../../core/json/value.ts";
import { TrustedString } from "../../jinja/text.ts";
import type { Dict, Value } from "../../jinja/values.ts";
import type { PromptRequest } from "../family.ts";
import { buildReasoningFields, type TemplateCapabilities } from "./capabilities.ts";
import { joinParts, normalizeMessages } from "./normalize.ts";
import type { TemplateRules } from "./rules.ts";

/** Builds `messages` as SGLang passes it to a template: content as one string, and call arguments parsed. */
export function buildTemplateMessages(
  request: PromptRequest,
  rules: TemplateRules,
  capabilities: TemplateCapabilities,
  separator: string,
): Dict[] {
  const ids = new Map<string, string>();
  let callIndex = 0;
  const encodeCall = (call: ToolCall): Dict => {
    const id = rules.buildCallId?.(call, callIndex++) ?? call.id;
    ids.set(call.id, id);
    const callArguments = capabilities.argumentsAsText ? call.arguments : parseArguments(call.arguments);
    return { id, type: "function", function: { name: call.name, arguments: callArguments } };
  };

  return normalizeMessages(request, capabilities, separator).map((message) => {
    // The role is trusted, because some templates build a special token from it.
    const encoded: Dict = { role: new TrustedString(message.role), content: joinParts(message.parts, separator) };
    if (message.name) encoded.name = message.name;
    if (message.role === "tool") encoded.tool_call_id = ids.get(message.callId) ?? message.callId;
    if (message.role !== "assistant") return encoded;
    if (message.calls.length > 0) encoded.tool_calls = message.calls.map(encodeCall);
    return Object.assign(encoded, buildReasoningFields(rules, message.reasoning));
  });
}

/** Templates iterate over the arguments, so text that is not a JSON object is wrapped as `{ arguments: text }`. */
function parseArguments(text: string): Value {
  const parsed = text.trim() === "" ? {} : tryParseJson(text);
  return isJsonObject(parsed) ? parsed : { arguments: text };
}
