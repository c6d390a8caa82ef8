/** SGLang's copy of DeepSeek's V3.2 encoder. */
import { SGLANG_VERSION } from "../wire/sglang.ts";
import { argumentsAsObject, messageToolsMerged } from "./deepseek.ts";
import { buildEncoderOptions } from "./encoder-options.ts";
import { type Difference, namedToolOnly, type Reference } from "./reference.ts";
import { isThinkingEnabled, type Message } from "./request.ts";

/** The lines of the tools text that follow a blank line in DeepSeek's published prompts. */
const PARAGRAPHS = [
  "You have access to a set of tools",
  "String and scalar parameters",
  "If the thinking_mode is enabled",
  "<｜DSML｜function_calls>\n...",
  "<function_results>\n...",
  "<think>...thinking",
  "Here are the functions",
];

const END = "<｜end▁of▁sentence｜>";
const AFTER_RESULTS = "</function_results>\n\n<think>";

const differences: Difference[] = [
  namedToolOnly,
  messageToolsMerged,
  argumentsAsObject,
  {
    reason: "SGLang's copy of the tools text lacks seven blank lines",
    transformPrompt: (prompt) => PARAGRAPHS.reduce((text, line) => text.replace(`\n${line}`, `\n\n${line}`), prompt),
  },
  {
    reason: "tool results are sorted in call order",
    transformRequest(request) {
      const messages: Message[] = [];
      for (const message of request.messages) {
        const calls = messages.findLast(({ tool_calls }) => tool_calls)?.tool_calls ?? [];
        const getCallIndex = (result: Message): number =>
          Math.max(
            0,
            calls.findIndex(({ id }) => id === result.tool_call_id),
          );
        const precedesMessage = (other: Message): boolean =>
          other.role !== "tool" || getCallIndex(other) <= getCallIndex(message);
        messages.splice(
          message.role === "tool" ? messages.findLastIndex(precedesMessage) + 1 : messages.length,
          0,
          message,
        );
      }
      return { ...request, messages };
    },
  },
  {
    reason: "a last assistant message is continued, or followed by a new assistant turn",
    transformRequest: (request) => ({ ...request, messages: request.messages.filter((message) => !message.prefix) }),
    transformPrompt(prompt, original) {
      const last = original.messages.findLast((message) => !message.tools);
      const previous = original.messages.findLast((message) => !message.tools && !message.prefix);
      const header = `<｜Assistant｜>${isThinkingEnabled(original, false) ? "<think>" : "</think>"}`;
      const promptWithHeader = previous?.role === "assistant" ? prompt + header : prompt;
      if (!last?.prefix) return promptWithHeader;
      const turns = original.messages.filter(
        ({ role, prefix }) => !prefix && role !== "system" && role !== "developer",
      );
      const hasAssistantTurn = turns.at(-1)?.role !== "user" && !promptWithHeader.endsWith("<think>");
      const inReasoning =
        isThinkingEnabled(original, false) &&
        (!hasAssistantTurn || promptWithHeader.includes(AFTER_RESULTS, promptWithHeader.lastIndexOf(END)));
      const reasoning = (last.reasoning_content ?? "") + (last.content && "</think>");
      return promptWithHeader + (inReasoning ? reasoning : "") + last.content;
    },
  },
];

export const deepseekV32: Reference = {
  label: `sglang ${SGLANG_VERSION}, encoding_dsv32`,
  buildDriverRequest: (request) => ({
    encoder: "render_sglang_copy",
    file: "encoding_dsv32",
    options: buildEncoderOptions(request),
  }),
  differences,
  knownErrors: [/without reasoning_content/],
};
