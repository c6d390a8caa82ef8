import { getAllTools } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import type { Dialect } from "../../splitter/dialect.ts";
import { THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { StartState } from "../../splitter/options.ts";
import { SINGLE_EFFORT_SCALE } from "../efforts.ts";
import type { Family, PromptRequest } from "../family.ts";
import { renderAssistantOutput } from "../grammar/assistant-output.ts";
import { buildStructuralTag } from "../grammar/structural-tag.ts";
import { getEndReasoningText, type Syntax } from "../grammar/syntax.ts";
import type { PromptTokens } from "../prompt-tokens.ts";
import { renderTemplate } from "./render.ts";
import type { TemplateRules } from "./rules.ts";

/** A family whose prompts come from the checkpoint's Jinja template. */
interface TemplateFamilyOptions
  extends Pick<Family, "modelTypes" | "dialect" | "thinksByDefault" | "getDefaultSampling" | "stopTokenIds">,
    Partial<Pick<Family, "efforts">>,
    Pick<PromptTokens, "specialTokenPattern"> {
  /** By default, the output starts in the reasoning channel if the prompt ends with `<think>`. */
  template?: Partial<TemplateRules>;
  /** `markers` is derived from `dialect`. */
  syntax: Omit<Syntax, "markers">;
}

export function defineTemplateFamily({
  specialTokenPattern,
  template,
  syntax: markup,
  efforts = SINGLE_EFFORT_SCALE,
  ...fields
}: TemplateFamilyOptions): Family {
  const promptTokens: PromptTokens = { specialTokenPattern, imagePlaceholder: "", partSeparator: "\n" };
  const syntax: Syntax = { ...markup, markers: getTopLevelMarkers(fields.dialect) };
  const endReasoning = getEndReasoningText(syntax);
  const rules: TemplateRules = { getStartChannel: getChannelAfterThinkTag, endReasoning, ...template };
  return {
    ...fields,
    promptTokens,
    efforts,
    supportsImages: false,
    supportsTools: syntax.calls !== undefined,
    template: rules,
    endReasoning,
    renderPrompt(request) {
      assertToolsSupported(syntax, request);
      return renderTemplate(rules, promptTokens, request);
    },
    buildGrammar: (request, start) => buildStructuralTag(syntax, request, start),
    renderAssistantOutput: (turn, thinking) => renderAssistantOutput(syntax, turn, thinking),
  };
}

/** The markers that are active outside a tool call, except those that contain another marker. */
function getTopLevelMarkers({ markers }: Dialect): string[] {
  const literals = markers.filter(({ scope }) => !scope || scope === "with-tools").flatMap(({ literals }) => literals);
  return literals.filter((marker) => !literals.some((other) => other !== marker && marker.includes(other)));
}

function getChannelAfterThinkTag(prompt: string): StartState["channel"] {
  return prompt.trimEnd().endsWith(THINK) ? "reasoning" : "content";
}

/** Without this check, the tools would be missing from the prompt, or the calls would be returned as content. */
function assertToolsSupported({ calls }: Syntax, request: PromptRequest): void {
  if (request.toolChoice.mode === "none" || getAllTools(request).length === 0) return;
  if (!calls)
    throw createBadRequestError("tools", 'This model cannot call tools. Omit `tools`, or set `tool_choice` to "none".');
  const source = request.template?.source;
  if (source && !(source.toolJinja ?? source.jinja).includes("tools")) {
    throw createBadRequestError("tools", "This model's chat template does not render `tools`.");
  }
}
