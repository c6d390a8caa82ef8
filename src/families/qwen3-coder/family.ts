import type { Family } from "../family.ts";
import { END_TOOL_CALL, TOOL_CALL } from "../qwen3/dialect.ts";
import { MODEL_TYPES, REASONING, SPECIAL_TOKEN_PATTERN } from "../qwen3/family.ts";
import { defineTemplateFamily } from "../template/define-family.ts";
import { END_FUNCTION, END_PARAMETER, FUNCTION, PARAMETER, qwen3CoderDialect } from "./dialect.ts";

export const qwen3Coder: Family = defineTemplateFamily({
  modelTypes: MODEL_TYPES,
  dialect: qwen3CoderDialect,
  specialTokenPattern: SPECIAL_TOKEN_PATTERN,
  thinksByDefault: false,
  getDefaultSampling: () => ({ maxTokens: 65_536, temperature: 0.7, topP: 0.8 }),
  syntax: {
    reasoning: REASONING,
    calls: {
      preamble: { close: "\n\n" },
      separator: "\n",
      call: {
        open: (name) => `${TOOL_CALL}\n${FUNCTION}${name}`,
        beforeArguments: ">\n",
        close: `${END_FUNCTION}\n${END_TOOL_CALL}`,
      },
      arguments: {
        beforeKey: PARAMETER,
        afterKey: ">\n",
        close: `\n${END_PARAMETER}\n`,
        // xgrammar detects an excluded string inside the closing tag only if both start at the same offset.
        stringEnds: [`\n${END_PARAMETER}`, END_PARAMETER, PARAMETER, END_FUNCTION],
      },
    },
  },
});
