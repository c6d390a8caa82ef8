import type { Family } from "../family.ts";
import { buildStructuralTag } from "../grammar/structural-tag.ts";
import { getEndReasoningText } from "../grammar/syntax.ts";
import { xtmlDialect } from "./dialect.ts";
import { PROMPT_TOKENS, renderAssistantOutput } from "./markup.ts";
import { renderPrompt } from "./prompt.ts";
import { SYNTAX } from "./syntax.ts";
import { validateVendorParams } from "./vendor-params.ts";

/** `[EOS]`, the tokenizer's end token, and the next id, on which the model ends its turn (`<|end_of_msg|>` in K3). */
export const STOP_TOKEN_IDS: number[] = [163_585, 163_586];

export const kimiK3: Family = {
  modelTypes: ["kimi_k3"],
  dialect: xtmlDialect,
  promptTokens: PROMPT_TOKENS,
  thinksByDefault: true,
  supportsImages: true,
  supportsTools: true,
  efforts: {
    levels: { minimal: "low", low: "low", medium: "high", high: "high", xhigh: "max", max: "max" },
    defaultLevel: "max",
    supportsNumbers: false,
  },
  stopTokenIds: STOP_TOKEN_IDS,
  endReasoning: getEndReasoningText(SYNTAX),
  getDefaultSampling: () => ({ maxTokens: 131_072, temperature: 1, topP: 0.95 }),
  renderPrompt,
  validateVendorParams,
  buildGrammar: (request, start) => buildStructuralTag(SYNTAX, request, start),
  renderAssistantOutput,
};
