/** Derives the Jinja for an assistant message by rendering sample outputs in which every text is a placeholder. */
import type { Family } from "../../families/family.ts";
import { createPlaceholder, emitForLoop, emitIf, emitText } from "./jinja.ts";

const NAME = createPlaceholder("call.function.name");
const KEY = createPlaceholder("key");
const VALUE = createPlaceholder("value if value is string else value | tojson");
const ARGUMENTS = "call.function.arguments";
const SAMPLE_ARGUMENTS = `{"${KEY}": "${VALUE}", "${createPlaceholder("next")}": "${VALUE}"}`;

/** Returns Jinja that renders the assistant message `message` exactly as the model would have generated it. */
export function emitAssistantMessage(family: Family, thinking: boolean): string {
  const [reasoningKey = "reasoning_content"] = family.template?.reasoningKeys ?? [];
  const reasoning = thinking ? createPlaceholder(`message.${reasoningKey} or ''`) : "";

  const emitWithContent = (content: string): string => {
    const renderTwoCalls = (args: string): string[] => {
      const call = { id: "", name: NAME, arguments: args };
      return splitAtCalls(
        family.renderAssistantOutput({ reasoning, content, calls: [call, call] }, thinking),
        [0, 1].map((position) => family.template?.buildCallId?.(call, position) ?? NAME),
      );
    };
    const [head = "", first, last] = renderTwoCalls(SAMPLE_ARGUMENTS);
    const [, bareFirst = "", bareLast = ""] = renderTwoCalls("{}");
    const plain = emitText(family.renderAssistantOutput({ reasoning, content, calls: [] }, thinking));
    if (first === undefined || last === undefined) return plain;

    const label = family.template?.buildCallId ? createPlaceholder("call.id") : NAME;
    const call = emitText(label) + emitIf("loop.last", emitArguments(last, bareLast), emitArguments(first, bareFirst));
    return emitIf("message.tool_calls", emitText(head) + emitForLoop("call in message.tool_calls", call), plain);
  };
  return emitIf("message.content", emitWithContent(createPlaceholder("message.content")), emitWithContent(""));
}

/** Splits `output` at each call's label: its id, or its name in a family whose calls have no id. */
function splitAtCalls(output: string, ids: string[]): string[] {
  return ids.reduce((text, id) => text.replace(id, NAME), output).split(NAME);
}

/** Returns Jinja for a call's arguments, given the text after the call's name with `SAMPLE_ARGUMENTS` and with none. */
function emitArguments(sample: string, bare: string): string {
  if (sample.includes(SAMPLE_ARGUMENTS)) {
    const json = createPlaceholder(`${ARGUMENTS} if ${ARGUMENTS} is string else ${ARGUMENTS} | tojson`);
    return emitText(sample.replace(SAMPLE_ARGUMENTS, json));
  }
  const [opening = "", beforeValue = "", between = "", , closing = ""] = sample.split(/§.*?§/);
  const argument =
    emitIf("loop.first", emitText(opening), emitText(between)) +
    emitText(KEY + beforeValue + VALUE) +
    emitIf("loop.last", emitText(closing));
  return emitForLoop(`key, value in ${ARGUMENTS} | items`, argument, emitText(bare));
}
