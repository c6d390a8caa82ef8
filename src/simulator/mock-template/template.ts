/**
 * Mock chat templates, for use with the simulator. Each has its family's special tokens and real generation prompt, but
 * not the vendor's wording or layout, so it must not be used to prompt a real model.
 */

import type { Family, PromptRequest } from "../../families/family.ts";
import { FAMILIES } from "../../families/registry.ts";
import type { TemplateSource } from "../../families/template/source.ts";
import { emitAssistantMessage } from "./assistant-message.ts";
import { createPlaceholder, emitForLoop, emitIf, emitText } from "./jinja.ts";
import { DEFAULT_ROLE_FORMATS, ROLE_FORMATS } from "./role-formats.ts";

const MOCK_TEMPLATES = new Map<Family | undefined, TemplateSource>(
  [...FAMILIES].flatMap(([name, family]) =>
    family.template ? [[family, { jinja: buildMockTemplate(name, family) }]] : [],
  ),
);

/** Returns the `family` key of a version's config, plus a mock `template` if the family requires one. */
export function buildSimulatedVersion(family: string): { family: string; template?: TemplateSource } {
  const template = MOCK_TEMPLATES.get(FAMILIES.get(family));
  return { family, ...(template && { template }) };
}

/** Attaches `source` to `request` as preprocessing would. `source` defaults to the family's mock template. */
export function attachTemplate(
  family: Family,
  request: PromptRequest,
  source = MOCK_TEMPLATES.get(family),
): PromptRequest {
  return source ? { ...request, template: { source, thinking: request.thinking, kwargs: {} } } : request;
}

function buildMockTemplate(name: string, family: Family): string {
  const { system, user, tool, assistant, thinking = "", nonThinking = "" } = ROLE_FORMATS[name] ?? DEFAULT_ROLE_FORMATS;
  const emitMessage = (format: string, body = emitText(createPlaceholder("message.content"))): string =>
    format.split("…").map(emitText).join(body);
  const thinkingSuffix = emitIf("thinks", emitText(thinking), emitText(nonThinking));
  const byRole = { user: emitMessage(user), tool: emitMessage(tool) };
  const assistantMessage = emitMessage(
    assistant,
    thinkingSuffix + emitIf("thinks", emitAssistantMessage(family, true), emitAssistantMessage(family, false)),
  );
  const message = Object.entries({ ...byRole, assistant: assistantMessage }).reduce(
    (otherwise, [role, then]) => emitIf(`message.role == '${role}'`, then, otherwise),
    emitMessage(system),
  );
  return [
    `{# A mock of the template of ${name}. It is for the simulator only. #}`,
    `{% set thinks = enable_thinking if enable_thinking is defined else ${family.thinksByDefault} %}`,
    emitIf(
      "tools",
      emitMessage(
        system,
        emitText("Tools:") + emitForLoop("tool in tools", emitText(`\n${createPlaceholder("tool | tojson")}`)),
      ),
    ),
    emitForLoop("message in messages", message),
    emitIf("add_generation_prompt", emitText(assistant.slice(0, assistant.indexOf("…"))) + thinkingSuffix),
  ].join("");
}
