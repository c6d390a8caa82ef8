import { END_THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { Family } from "../family.ts";
import { END_TOOL_CALL, TOOL_CALL } from "../qwen3/dialect.ts";
import { defineTemplateFamily } from "../template/define-family.ts";
import { ARG_KEY, ARG_VALUE, END_ARG_KEY, END_ARG_VALUE, glmDialect } from "./dialect.ts";

export const glm47: Family = defineTemplateFamily({
  modelTypes: ["glm4_moe", "glm4_moe_lite"],
  dialect: glmDialect,
  specialTokenPattern:
    /<(?:\|\w+\|>|[se]op>|\/?(?:think|tool_call|tool_response|arg_key|arg_value)>)|\[[gs]?MASK\]|\/nothink/,
  thinksByDefault: true,
  getDefaultSampling: () => ({ maxTokens: 65_536, temperature: 1, topP: 0.95 }),
  syntax: {
    reasoning: { close: END_THINK },
    calls: {
      call: { open: (name) => TOOL_CALL + name, beforeArguments: "", close: END_TOOL_CALL },
      arguments: {
        beforeKey: ARG_KEY,
        afterKey: END_ARG_KEY + ARG_VALUE,
        close: END_ARG_VALUE,
        stringEnds: [END_ARG_VALUE],
      },
    },
  },
});
