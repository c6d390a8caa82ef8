import type { Message, Part, Tool, ToolCall } from "../../../src/core/conversation.ts";
import type { JsonObject } from "../../../src/core/json/value.ts";
import type { Family, PromptRequest } from "../../../src/families/family.ts";
import { getFamily } from "../../../src/families/registry.ts";
import { attachTemplate } from "../../../src/simulator/mock-template/template.ts";

export const buildTextParts = (...texts: string[]): Part[] =>
  texts.filter(Boolean).map((text) => ({ type: "text", text }));
export const buildSystemMessage = (content: string): Message => ({ role: "system", parts: buildTextParts(content) });
export const buildUserMessage = (content: string): Message => ({ role: "user", parts: buildTextParts(content) });
export const buildToolResult = (callId: string, content = callId): Message => ({
  role: "tool",
  callId,
  parts: buildTextParts(content),
});
export const buildToolCall = (id: string, args = "{}"): ToolCall => ({ id, name: `tool_${id}`, arguments: args });

export function buildAssistantMessage(content: string, calls: ToolCall[] = [], reasoning = ""): Message {
  return { role: "assistant", reasoning, parts: buildTextParts(content), calls };
}

export function buildTool(name: string, parameters: JsonObject = {}, strict = false): Tool {
  return { name, parameters, strict, declaration: { type: "function", function: { name, parameters } } };
}

export function buildRequest(overrides: Partial<PromptRequest> = {}): PromptRequest {
  return {
    messages: [buildUserMessage("Hello")],
    tools: [],
    toolChoice: { mode: "auto" },
    parallelCalls: true,
    thinking: false,
    effort: "high",
    launchEfforts: false,
    ...overrides,
  };
}

/** Uses the simulator's mock template if the family requires a template. */
export const renderRequest = (family: Family, overrides: Partial<PromptRequest>) =>
  family.renderPrompt(attachTemplate(family, buildRequest(overrides)));

export function renderPromptText(name: string, overrides: Partial<PromptRequest>) {
  return renderRequest(getFamily(name), overrides).segments.join("");
}
