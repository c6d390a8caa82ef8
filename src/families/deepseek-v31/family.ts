import { END_THINK } from "../../splitter/dialect-builders/think-tags.ts";
import { EOS } from "../deepseek/dialect.ts";
import { BOS, PROMPT_TOKENS } from "../deepseek/markup.ts";
import type { Family } from "../family.ts";
import { defineTemplateFamily } from "../template/define-family.ts";
import { CALL_BEGIN, CALL_END, CALLS_BEGIN, CALLS_END, deepseekV31Dialect, TOOL_SEP } from "./dialect.ts";

export const deepseekV31: Family = defineTemplateFamily({
  modelTypes: ["deepseek_v3"],
  dialect: deepseekV31Dialect,
  specialTokenPattern: PROMPT_TOKENS.specialTokenPattern,
  thinksByDefault: false,
  getDefaultSampling: ({ thinking }) => ({ maxTokens: thinking ? 32_768 : 8192, temperature: 0.6, topP: 0.95 }),
  template: { tokens: { bos: BOS, eos: EOS } },
  syntax: {
    reasoning: { close: END_THINK },
    calls: {
      open: CALLS_BEGIN,
      close: CALLS_END,
      call: { open: (name) => CALL_BEGIN + name, beforeArguments: TOOL_SEP, close: CALL_END },
      arguments: "json",
    },
  },
});
