import { SINGLE_EFFORT_SCALE } from "../efforts.ts";
import type { EffortScale, Family, PromptRequest } from "../family.ts";
import { buildStructuralTag } from "../grammar/structural-tag.ts";
import { getEndReasoningText } from "../grammar/syntax.ts";
import { dsmlDialect } from "./dialect.ts";
import { type DsmlTags, PROMPT_TOKENS, renderAssistantOutput, V4_TAGS, V32_TAGS, V41_TAGS } from "./markup.ts";
import { getVisibleTools } from "./messages.ts";
import { renderV4, renderV41 } from "./prompt-v4.ts";
import { renderV32 } from "./prompt-v32.ts";
import { buildSyntax } from "./syntax.ts";
import { validateVendorParams } from "./vendor-params.ts";

interface DeepseekOptions extends Pick<Family, "modelTypes" | "renderPrompt" | "efforts" | "supportsImages"> {
  tags: DsmlTags;
  getDefaultTopP(request: PromptRequest): number;
}

function defineDeepseekFamily({ tags, getDefaultTopP, ...fields }: DeepseekOptions): Family {
  const syntax = buildSyntax(tags);
  return {
    ...fields,
    dialect: dsmlDialect,
    promptTokens: PROMPT_TOKENS,
    thinksByDefault: false,
    supportsTools: true,
    getDefaultSampling: (request) => ({
      maxTokens: getDefaultMaxTokens(request),
      temperature: 1,
      topP: getDefaultTopP(request),
    }),
    endReasoning: getEndReasoningText(syntax),
    validateVendorParams,
    buildGrammar: (request, start) => buildStructuralTag(syntax, request, start),
    renderAssistantOutput: (turn, thinking) => renderAssistantOutput(tags, turn, thinking),
  };
}

function getDefaultMaxTokens({ thinking, effort }: PromptRequest): number {
  if (!thinking) return 8192;
  return effort === "max" || effort === 100 ? 131_072 : 65_536;
}

const THREE_LEVEL_SCALE: EffortScale = {
  levels: { minimal: "low", low: "low", medium: "high", high: "high", xhigh: "high", max: "max" },
  defaultLevel: "high",
  supportsNumbers: false,
};

export const deepseekV32: Family = defineDeepseekFamily({
  modelTypes: ["deepseek_v32", "deepseek_v3"],
  renderPrompt: renderV32,
  tags: V32_TAGS,
  efforts: SINGLE_EFFORT_SCALE,
  supportsImages: false,
  getDefaultTopP: () => 0.95,
});

export const deepseekV4: Family = defineDeepseekFamily({
  modelTypes: ["deepseek_v4", "deepseek_v3"],
  renderPrompt: renderV4,
  tags: V4_TAGS,
  efforts: THREE_LEVEL_SCALE,
  supportsImages: false,
  getDefaultTopP: (request) => (request.thinking && getVisibleTools(request).length > 0 ? 0.95 : 1),
});

export const deepseekV41: Family = defineDeepseekFamily({
  modelTypes: ["deepseek_v41"],
  renderPrompt: renderV41,
  tags: V41_TAGS,
  efforts: { ...THREE_LEVEL_SCALE, supportsNumbers: true },
  supportsImages: true,
  getDefaultTopP: ({ thinking }) => (thinking ? 0.95 : 1),
});
