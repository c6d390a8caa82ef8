import { END_THINK, THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { Family } from "../family.ts";
import type { Syntax } from "../grammar/syntax.ts";
import { defineTemplateFamily } from "../template/define-family.ts";
import { END_TOOL_CALL, qwen3Dialect, TOOL_CALL } from "./dialect.ts";

export const MODEL_TYPES: string[] = ["qwen3", "qwen3_moe", "qwen3_next"];
export const SPECIAL_TOKEN_PATTERN = /<(?:\|\w+\|>|\/?(?:think|tool_call|tool_response)>)/;
export const REASONING: Syntax["reasoning"] = { open: `${THINK}\n`, close: `\n${END_THINK}\n\n` };

export const qwen3: Family = defineTemplateFamily({
  modelTypes: MODEL_TYPES,
  dialect: qwen3Dialect,
  specialTokenPattern: SPECIAL_TOKEN_PATTERN,
  thinksByDefault: true,
  getDefaultSampling: ({ thinking }) =>
    thinking ? { maxTokens: 32_768, temperature: 0.6, topP: 0.95 } : { maxTokens: 16_384, temperature: 0.7, topP: 0.8 },
  syntax: {
    reasoning: REASONING,
    calls: {
      preamble: { close: "\n" },
      separator: "\n",
      call: {
        open: (name) => `${TOOL_CALL}\n{"name": ${JSON.stringify(name)}`,
        beforeArguments: ', "arguments": ',
        close: `}\n${END_TOOL_CALL}`,
      },
      arguments: "json",
    },
  },
});
