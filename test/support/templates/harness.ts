import { chatApi } from "../../../src/api/chat/api.ts";
import type { VersionConfig } from "../../../src/config/schema.ts";
import { parseJson } from "../../../src/core/json/parse.ts";
import { getFamily } from "../../../src/families/registry.ts";
import { preprocessRequest } from "../../../src/preprocessing/preprocess.ts";

export const CHATML = `{% if tools %}{{ tools | tojson }}{% endif %}
{% for m in messages %}<|im_start|>{{ m.role }}:{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}<|im_end|>{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}`;

export const buildChatUserMessage = (content: unknown) => ({ role: "user", content });
export const buildChatTool = (name: string) => ({ type: "function", function: { name } });
export const buildChatToolCall = (id: string, argumentsJson = "{}") => ({
  id,
  function: { name: `tool_${id}`, arguments: argumentsJson },
});

/** Renders the prompt for the chat request `body`, which is an object or JSON text. */
export function renderTemplatePrompt(jinja: string, body: object | string = {}, version: Partial<VersionConfig> = {}) {
  const text =
    typeof body === "string" ? body : JSON.stringify({ model: "m", messages: [buildChatUserMessage("Hi")], ...body });
  const { family = "qwen3" } = version;
  const { prompt } = preprocessRequest(chatApi.decode(parseJson(text)).conversation, {
    family: getFamily(family),
    version: {
      family,
      clusters: [],
      strict: false,
      returnRoutedExperts: false,
      ...version,
      template: { jinja, ...version.template },
    },
    tenant: { tools: { deny: [] }, maxEffort: "max" },
  });
  return { ...prompt, text: prompt.segments.join("") };
}
