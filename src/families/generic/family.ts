import { END_THINK, THINK, thinkDialect } from "../../splitter/dialect-builders/think-tags.ts";
import type { Family } from "../family.ts";
import { defineTemplateFamily } from "../template/define-family.ts";

/** The tokenizer is unknown, so these match the special tokens of common tokenizers. */
const SPECIAL_TOKEN_PATTERNS = [
  /<[|｜][^\s<>|｜]+[|｜]?>|<\w+\|>/,
  /<\/?(?:s|bos|eos|pad|unk|think|tool_call|tool_response|(?:start|end)_of_\w+|(?:unused|SPECIAL_|extra_id_)\d+)>/,
  /\[\/?(?:INST|SYSTEM_PROMPT|THINK|AVAILABLE_TOOLS|TOOL_[A-Z]+|ARGS|IMG)\]/,
];

/** Any other model with a chat template. It supports no tools, because its tool call markup is unknown. */
export const generic: Family = defineTemplateFamily({
  modelTypes: [],
  dialect: thinkDialect,
  specialTokenPattern: new RegExp(SPECIAL_TOKEN_PATTERNS.map(({ source }) => source).join("|")),
  thinksByDefault: true,
  getDefaultSampling: () => ({ maxTokens: 8192, temperature: 1, topP: 1 }),
  syntax: { reasoning: { open: `${THINK}\n`, close: `\n${END_THINK}\n\n` } },
});
