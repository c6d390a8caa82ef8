/** The copies of the V4 and V4.1 checkpoints' encoders that SGLang shipped until it adopted deepseek-recipe. */
import { argumentsAsObject, messageToolsMerged } from "./deepseek.ts";
import { buildEncoderOptions, flattenMessage } from "./encoder-options.ts";
import { DEEPSEEK_ENCODERS } from "./environments.ts";
import { type Difference, developerAsSystem, namedToolOnly, PLACEHOLDER, type Reference } from "./reference.ts";
import { isThinkingEnabled, type Message, type Request } from "./request.ts";

const LEVELS: Record<string, string> = { minimal: "low", medium: "high", xhigh: "high", none: "high" };
const getEffort = ({ reasoning_effort: effort = "high" }: Request): string | number => LEVELS[effort] ?? effort;

const prefill: Difference = {
  reason: "the encoder has no prefill",
  transformRequest: (request) => ({ ...request, messages: request.messages.filter((message) => !message.prefix) }),
  transformPrompt(prompt, original) {
    const last = original.messages.at(-1);
    if (!last?.prefix) return prompt;
    const reasoning = (last.reasoning_content ?? "") + (last.content && "</think>");
    return prompt + (isThinkingEnabled(original, false) ? reasoning : "") + last.content;
  },
};

const assistantHeaderAlwaysAdded: Difference = {
  reason: "an assistant header is also added where no user message or tool result precedes it, as in deepseek-recipe",
  transformRequest(request) {
    const buildPlaceholderTurn = (previous?: Message): Message[] =>
      previous?.role === "user" || previous?.role === "tool" ? [] : [{ role: "user", content: PLACEHOLDER }];
    const messages = request.messages.flatMap((message, index, all) =>
      message.role === "assistant" ? [...buildPlaceholderTurn(all[index - 1]), message] : [message],
    );
    return { ...request, messages: [...messages, ...buildPlaceholderTurn(messages.at(-1))] };
  },
  transformPrompt: (prompt) => prompt.replaceAll(`<｜User｜>${PLACEHOLDER}`, ""),
};

const systemMessagesFirst: Difference = {
  reason: "system messages move to the front, as in deepseek-recipe",
  transformRequest(request) {
    const system = request.messages
      .filter(({ role }) => role === "system")
      .map((message) => flattenMessage(message).content);
    const merged: Message = { role: "system", content: system.filter(Boolean).join("\n\n") };
    return { ...request, messages: [merged, ...request.messages.filter(({ role }) => role !== "system")] };
  },
};

const jsonObjectText: Difference = {
  reason: "`json_object` has the same instruction text as in deepseek-recipe",
  transformPrompt: (prompt) =>
    prompt.replace(
      /## Response Format:\n\n[^\n]+\n\{"type": "json_object"\}/,
      "You are a helpful assistant designed to output JSON.\n## Response Format:\n\nReply with JSON object ONLY.",
    ),
};

function buildReference(file: string, options: object, extraDifferences: Difference[]): Reference {
  return {
    label: `sglang 0.5.22, ${file}`,
    environment: DEEPSEEK_ENCODERS,
    buildDriverRequest: (request) => ({
      encoder: "render_sglang_copy",
      file,
      options: { ...buildEncoderOptions(request), ...options, reasoning_effort: getEffort(request) },
    }),
    differences: [
      namedToolOnly,
      messageToolsMerged,
      argumentsAsObject,
      developerAsSystem,
      prefill,
      ...extraDifferences,
      assistantHeaderAlwaysAdded,
    ],
    knownErrors: [],
  };
}

export const deepseekV4Copy: Reference = buildReference("encoding_dsv4", { reasoning_effort_profile: "official" }, [
  systemMessagesFirst,
  jsonObjectText,
]);
export const deepseekV41Copy: Reference = buildReference("encoding_dsv41", {}, []);
