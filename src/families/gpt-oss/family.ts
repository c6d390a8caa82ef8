import type { Family } from "../family.ts";
import { defineTemplateFamily } from "../template/define-family.ts";
import { CHANNEL, CONSTRAIN, END, harmonyDialect, MESSAGE, START } from "./dialect.ts";

const NEXT_MESSAGE = `${END}${START}assistant`;
const ANALYSIS = `${CHANNEL}analysis${MESSAGE}`;
/** `<|return|>` and `<|call|>`. The first checkpoints listed only the former. */
const STOP_TOKEN_IDS = [200_002, 200_012];

export const gptOss: Family = defineTemplateFamily({
  modelTypes: ["gpt_oss"],
  dialect: harmonyDialect,
  specialTokenPattern: /<\|\w+\|>/,
  thinksByDefault: true,
  efforts: {
    levels: { minimal: "low", low: "low", medium: "medium", high: "high", xhigh: "high", max: "high" },
    defaultLevel: "medium",
    supportsNumbers: false,
  },
  stopTokenIds: STOP_TOKEN_IDS,
  getDefaultSampling: () => ({ maxTokens: 65_536, temperature: 1, topP: 1 }),
  template: {
    getStartChannel: (prompt) => (prompt.endsWith(ANALYSIS) ? "reasoning" : "content"),
    // gpt-oss cannot disable thinking, so `thinking: false` maps to its lowest effort.
    getVariables: ({ thinking, effort }) => ({ reasoning_effort: thinking === false ? "low" : effort }),
    reasoningKeys: ["thinking"],
  },
  syntax: {
    reasoning: { open: ANALYSIS, close: NEXT_MESSAGE },
    answer: { open: `${CHANNEL}final${MESSAGE}` },
    calls: {
      preamble: { open: `${CHANNEL}commentary${MESSAGE}`, close: NEXT_MESSAGE },
      separator: NEXT_MESSAGE,
      call: {
        open: (name) => `${CHANNEL}commentary to=functions.${name}`,
        beforeArguments: ` ${CONSTRAIN}json${MESSAGE}`,
        close: "",
      },
      arguments: "json",
    },
  },
});
