import { END_THINK, THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { Family } from "../family.ts";
import { STOP_TOKEN_IDS } from "../kimi-k3/family.ts";
import { defineTemplateFamily } from "../template/define-family.ts";
import { ARGUMENT_BEGIN, CALL_BEGIN, CALL_END, kimiK2Dialect, SECTION_BEGIN, SECTION_END } from "./dialect.ts";

/** A call id is `functions.NAME:INDEX`, and is the only part of a call that names its tool. */
const buildCallIdPrefix = (name: string): string => `functions.${name}:`;

export const kimiK2: Family = defineTemplateFamily({
  modelTypes: ["kimi_k2", "kimi_k25", "deepseek_v3"],
  dialect: kimiK2Dialect,
  specialTokenPattern: /<(?:\|\w+\|>|\/?think>)|\[(?:BOS|EOS|EOT|UNK|PAD)\]/,
  thinksByDefault: true,
  stopTokenIds: STOP_TOKEN_IDS,
  getDefaultSampling: ({ thinking }) => ({ maxTokens: 32_768, temperature: thinking ? 1 : 0.6, topP: 0.95 }),
  // The model imitates the ids in its history, so client-generated ids would make it emit calls without a tool name.
  template: { buildCallId: ({ name }, callIndex) => buildCallIdPrefix(name) + callIndex, argumentsAsText: true },
  syntax: {
    reasoning: { open: THINK, close: END_THINK },
    calls: {
      open: SECTION_BEGIN,
      close: SECTION_END,
      call: {
        open: (name) => CALL_BEGIN + buildCallIdPrefix(name),
        numberedFrom: 0,
        beforeArguments: ARGUMENT_BEGIN,
        close: CALL_END,
      },
      arguments: "json",
    },
  },
});
