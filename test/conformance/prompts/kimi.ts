/** Moonshot's `encoding_k3.py`. No package ships it, so `KIMI_K3_ENCODER` must be set to its path. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { type Difference, developerAsSystem, namedToolOnly, type Reference } from "./reference.ts";
import { isThinkingEnabled, type Request } from "./request.ts";

const path = process.env.KIMI_K3_ENCODER;
const digest = path && createHash("sha256").update(readFileSync(path)).digest("hex").slice(0, 8);

const NEAREST_EFFORT: Record<string, string> = { minimal: "low", medium: "high", xhigh: "max" };
const END_THINKING = "<|close|>think<|sep|><|open|>response<|sep|>";

const prefill: Difference = {
  reason: "the encoder has no prefill",
  transformRequest: (request) => ({ ...request, messages: request.messages.filter((message) => !message.prefix) }),
  transformPrompt(prompt, original) {
    const last = original.messages.at(-1);
    if (!last?.prefix) return prompt;
    const name = last.name?.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
    const promptWithHeader = name ? prompt.replace(/(?=<\|sep\|><\|open\|>\w+<\|sep\|>$)/, ` name="${name}"`) : prompt;
    const reasoning = (last.reasoning_content ?? "") + (last.content && END_THINKING);
    return promptWithHeader + (isThinkingEnabled(original, true) ? reasoning : "") + last.content;
  },
};

const differences: Difference[] = [
  namedToolOnly,
  prefill,
  developerAsSystem,
  {
    reason: "an effort that K3 lacks is mapped",
    transformRequest: (request) => ({
      ...request,
      reasoning_effort: NEAREST_EFFORT[String(request.reasoning_effort)] ?? request.reasoning_effort,
    }),
  },
  {
    reason:
      "a null thinking_effort is treated as unset, since a prompt with no effort would bypass a tenant's maxEffort",
    transformRequest: (request) => ({ ...request, chat_template_kwargs: undefined }),
  },
];

/** The defaults are those of the checkpoint's `apply_chat_template`, and the image token is SGLang's. */
function buildDriverRequest(request: Request): { encoder: string; path?: string; options: object } {
  const { messages, tools, tool_choice, response_format, reasoning_effort: effort } = request;
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const options = {
    messages,
    tools,
    tool_choice,
    response_format,
    thinking: isThinkingEnabled(request, true),
    thinking_effort: effort === undefined || effort === "none" ? "max" : effort,
    image_prompts: parts.filter(({ type }) => type === "image_url").map(() => "<|media_pad|>"),
    ...request.chat_template_kwargs,
  };
  return { encoder: "render_kimi_k3", path, options };
}

export const kimiK3: Reference = {
  label: `encoding_k3.py${digest ? `, SHA-256 ${digest}` : ""}`,
  skipReason: path ? undefined : "Skipped: set KIMI_K3_ENCODER to the path of encoding_k3.py from moonshotai/Kimi-K3.",
  buildDriverRequest,
  differences,
  knownErrors: [/arguments must be a JSON object/],
};
