/** Derives a family's prompt delimiters by rendering sample requests, so that no family's markup is hard-coded. */
import type { Message } from "../core/conversation.ts";
import type { Family, PromptRequest } from "../families/family.ts";
import { attachTemplate } from "./mock-template/template.ts";
import { findSpecialTokens } from "./tokenizer.ts";

/** Fixed substrings of a family's prompts. A delimiter that the family lacks is the empty string. */
export interface PromptDelimiters {
  /** The suffix of a prompt with thinking enabled. */
  thinkingSuffix: string;
  nonThinkingSuffix: string;
  endOfReasoning: string;
  endOfTurn: string;
  beforeUserText: string;
  beforeToolResult: string;
  beforeResponseSchema: string;
  jsonObjectInstruction: string;
  noToolCallsInstruction: string;
}

const SENTINEL = "\uE000";
const SCHEMA_PREFIX_LENGTH = 32;
const SYSTEM: Message = { role: "system", parts: [{ type: "text", text: "Be brief." }] };

export function detectDelimiters(family: Family): PromptDelimiters {
  const render = (messages: Message[], overrides: Partial<PromptRequest> = {}): string =>
    family
      .renderPrompt(attachTemplate(family, { ...buildSampleRequest(family), messages, ...overrides }))
      .segments.join("");
  const renderPrefix = (messages: Message[]): string => splitAtSentinel(render(messages))[0];
  const findSuffix = (thinking: boolean): string =>
    getCommonSuffix(
      render([buildUserMessage("a")], { thinking }),
      render(buildToolMessages("f", "{}", "b"), { thinking }),
    );
  const renderVariant = (overrides: Partial<PromptRequest>): string =>
    render([SYSTEM, buildUserMessage("a")], overrides);
  const withSchema = renderVariant({ format: { type: "json_schema", schema: { title: SENTINEL } } });

  const [firstTurnPrefix] = splitAtSentinel(render([buildUserMessage(SENTINEL)], { tools: [], thinking: false }));
  const laterTurns = [
    [SYSTEM, buildUserMessage(SENTINEL)],
    [buildUserMessage("a"), buildAssistantMessage("b"), buildUserMessage(SENTINEL)],
  ];
  const output = family.renderAssistantOutput({ reasoning: "", content: SENTINEL, calls: [] }, false);
  const promptWithOutput = render([buildUserMessage("a"), buildAssistantMessage(SENTINEL), buildUserMessage("b")], {
    thinking: false,
  });
  return {
    thinkingSuffix: findSuffix(true),
    nonThinkingSuffix: findSuffix(false),
    endOfReasoning: splitAtSentinel(
      family.renderAssistantOutput({ reasoning: SENTINEL, content: SENTINEL, calls: [] }, true),
    )[1],
    endOfTurn:
      findSpecialTokens(splitAtSentinel(promptWithOutput)[1].slice(splitAtSentinel(output)[1].length))[0] ?? "[EOS]",
    beforeUserText: laterTurns.map(renderPrefix).reduce(getCommonSuffix, firstTurnPrefix),
    beforeToolResult: getCommonSuffix(
      renderPrefix(buildToolMessages("f", "{}", SENTINEL)),
      renderPrefix(buildToolMessages("g", '{"a":1}', SENTINEL)),
    ),
    beforeResponseSchema: withSchema
      .slice(0, withSchema.lastIndexOf("{", withSchema.indexOf(SENTINEL)))
      .slice(-SCHEMA_PREFIX_LENGTH),
    jsonObjectInstruction: getInsertedText(
      renderVariant({}),
      renderVariant({ format: { type: "json_object" } }),
    ).trim(),
    noToolCallsInstruction: getInsertedText(renderVariant({}), renderVariant({ toolChoice: { mode: "none" } })),
  };
}

function buildSampleRequest(family: Family): Omit<PromptRequest, "messages"> {
  const declaration = { type: "function", function: { name: "f" } };
  return {
    tools: family.supportsTools ? [{ name: "f", strict: false, declaration }] : [],
    toolChoice: { mode: "auto" },
    parallelCalls: true,
    thinking: true,
    effort: family.efforts.defaultLevel,
    launchEfforts: false,
  };
}

function buildUserMessage(text: string): Message {
  return { role: "user", parts: [{ type: "text", text }] };
}

function buildAssistantMessage(text: string): Message {
  return { role: "assistant", reasoning: "", parts: [{ type: "text", text }], calls: [] };
}

function buildToolMessages(name: string, args: string, text: string): Message[] {
  return [
    buildUserMessage("a"),
    { role: "assistant", reasoning: "", parts: [], calls: [{ id: "1", name, arguments: args }] },
    { role: "tool", callId: "1", parts: [{ type: "text", text }] },
  ];
}

/** Returns the text before the first `SENTINEL`, and the text between the first and the second. */
function splitAtSentinel(text: string): [string, string] {
  const [renderPrefix = "", after = ""] = text.split(SENTINEL);
  return [renderPrefix, after];
}

function getCommonSuffix(a: string, b: string): string {
  let length = 0;
  while (length < a.length && a.at(-1 - length) === b.at(-1 - length)) length++;
  return a.slice(a.length - length);
}

/** Returns the substring that was inserted into `base` to produce `longer`. */
function getInsertedText(base: string, longer: string): string {
  let start = 0;
  while (start < base.length && base[start] === longer[start]) start++;
  return longer.slice(start, start + Math.max(0, longer.length - base.length));
}
