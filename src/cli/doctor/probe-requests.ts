// The probe requests of `doctor`. All have thinking disabled and a low token limit.
import type { Conversation, Tool } from "../../core/conversation.ts";
import type { JsonObject } from "../../core/json/value.ts";

export const TOOL_NAME = "say_word";
export const REQUESTED_WORD = "hello";
const MAX_CALL_TOKENS = 96;
/** For a checkpoint that reasons even with thinking disabled. Other checkpoints stop well before this limit. */
const MAX_REASONING_TOKENS = 1024;

export function buildTextRequest(text: string, maxTokens: number): Conversation {
  return {
    model: "doctor",
    messages: [{ role: "user", parts: [{ type: "text", text }] }],
    tools: [],
    toolChoice: { mode: "auto" },
    parallelCalls: true,
    thinking: false,
    sampling: { maxTokens, temperature: 0 },
    stop: [],
    choices: 1,
    stream: true,
  };
}

/** Requests a tool call, with no constraint. */
export function buildToolCallRequest(): Conversation {
  return {
    ...buildTextRequest(`Call ${TOOL_NAME} with the word "${REQUESTED_WORD}".`, MAX_CALL_TOKENS),
    tools: [buildTool({}, false)],
  };
}

/** The same request, with a constraint that allows only `word` instead of `REQUESTED_WORD`. */
export function buildForcedToolCallRequest(word: string): Conversation {
  return {
    ...buildToolCallRequest(),
    tools: [buildTool({ enum: [word] }, true)],
    toolChoice: { mode: "named", allowedNames: [TOOL_NAME] },
  };
}

/** The equivalent of `buildToolCallRequest` for a family without tool support. */
export function buildJsonRequest(): Conversation {
  return buildTextRequest(`Answer in JSON with the word "${REQUESTED_WORD}".`, MAX_CALL_TOKENS);
}

export function buildForcedJsonRequest(word: string): Conversation {
  return { ...buildJsonRequest(), format: { type: "json_schema", schema: buildWordSchema({ enum: [word] }) } };
}

export function addReasoningAllowance(request: Conversation): Conversation {
  return { ...request, sampling: { ...request.sampling, maxTokens: MAX_REASONING_TOKENS } };
}

function buildTool(word: JsonObject, strict: boolean): Tool {
  const definition = { name: TOOL_NAME, parameters: buildWordSchema(word), strict };
  return { ...definition, declaration: { type: "function", function: definition } };
}

function buildWordSchema(word: JsonObject): JsonObject {
  const properties = { word: { type: "string", ...word } };
  return { type: "object", properties, required: ["word"], additionalProperties: false };
}
