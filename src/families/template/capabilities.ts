import type { Program } from "../../jinja/program.ts";
import { getString } from "../../jinja/text.ts";
import type { Dict, Value } from "../../jinja/values.ts";
import type { TemplateRules } from "./rules.ts";

/** How a template would silently drop or corrupt parts of a conversation. Checkpoints of one family differ in this. */
export interface TemplateCapabilities {
  supportsSystemRole: boolean;
  dropsLaterSystem: boolean;
  dropsLaterCalls: boolean;
  rejectsContentAndReasoningWithCalls: boolean;
  argumentsAsText: boolean;
}

/** `transformers` sets both. */
const REASONING_KEYS = ["reasoning_content", "thinking"];
const SENTINEL = "sluice_mark";
const ARGUMENTS = `{"key": "${SENTINEL}"}`;
/** Mistral's templates require a call id of nine characters. */
const CALL_ID = "123456789";

export const PROBE_USER_MESSAGE = { role: "user", content: "Hello." };

/** Detects the capabilities by rendering a few minimal conversations. */
export function detectCapabilities(program: Program, rules: TemplateRules): TemplateCapabilities {
  const render = (...messages: Dict[]): string | undefined => {
    try {
      return program({ messages, tools: null, add_generation_prompt: true }).map(getString).join("");
    } catch {
      return undefined;
    }
  };
  const renderRound = (calls: Dict[], extraFields?: Dict): string | undefined =>
    render(PROBE_USER_MESSAGE, ...buildProbeRound(calls, extraFields));

  const withObject = renderRound([buildProbeCall("first", { key: SENTINEL })]);
  const acceptsObjects = withObject !== undefined && !withObject.includes("{'key'");
  const rendersTextVerbatim = renderRound([buildProbeCall("first", ARGUMENTS)])?.includes(ARGUMENTS) === true;
  const argumentsAsText = rendersTextVerbatim && (rules.argumentsAsText === true || !acceptsObjects);
  const callArguments = argumentsAsText ? "{}" : {};
  const rendersCalls = renderRound([buildProbeCall(SENTINEL, callArguments)])?.includes(SENTINEL) === true;
  const contentAndReasoning = { content: "Wait.", ...buildReasoningFields(rules, "Hm.") };
  return {
    supportsSystemRole: render({ role: "system", content: SENTINEL }, PROBE_USER_MESSAGE)?.includes(SENTINEL) === true,
    dropsLaterSystem:
      render(PROBE_USER_MESSAGE, { role: "system", content: SENTINEL }, PROBE_USER_MESSAGE)?.includes(SENTINEL) ===
      false,
    dropsLaterCalls:
      rendersCalls &&
      renderRound([buildProbeCall("first", callArguments), buildProbeCall(SENTINEL, callArguments)])?.includes(
        SENTINEL,
      ) === false,
    rejectsContentAndReasoningWithCalls:
      rendersCalls && renderRound([buildProbeCall("first", callArguments)], contentAndReasoning) === undefined,
    argumentsAsText,
  };
}

export function buildReasoningFields({ reasoningKeys = REASONING_KEYS }: TemplateRules, reasoning: string): Dict {
  return Object.fromEntries(reasoning ? reasoningKeys.map((key) => [key, reasoning]) : []);
}

/** An assistant message with `calls`, followed by one tool result. */
export function buildProbeRound(calls: Dict[], extraFields: Dict = {}): Dict[] {
  return [
    { role: "assistant", content: "", tool_calls: calls, ...extraFields },
    { role: "tool", tool_call_id: CALL_ID, content: "Done." },
  ];
}

export function buildProbeCall(name: string, callArguments: Value): Dict {
  return { id: CALL_ID, type: "function", function: { name, arguments: callArguments } };
}
