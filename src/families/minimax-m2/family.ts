import { END_THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { Family } from "../family.ts";
import { defineTemplateFamily } from "../template/define-family.ts";
import { END_INVOKE, END_PARAMETER, END_TOOL_CALL, INVOKE, minimaxDialect, PARAMETER, TOOL_CALL } from "./dialect.ts";

/** Tokens such as `<fim_prefix>` and `<filename>`, with which source code was marked up for pretraining. */
const CODE_TOKENS =
  "(?:fim|issue|jupyter|commit|code|empty|file)_[a-z_]+|(?:add|delete|rename|edit)_file|file(?:name|path)|" +
  "repo(?:name|_struct)|gh_stars|source_files|pr_start|review_comment|function_call";

export const minimaxM2: Family = defineTemplateFamily({
  modelTypes: ["minimax_m2"],
  dialect: minimaxDialect,
  specialTokenPattern: new RegExp(
    String.raw`<(?:/?think|/?minimax:tool_call|${CODE_TOKENS})>|\](?:~b\]|~!b\[|![pd]~\[|<\][a-z ]+\[>\[)|\[e~\[`,
  ),
  thinksByDefault: true,
  getDefaultSampling: () => ({ maxTokens: 65_536, temperature: 1, topP: 0.95 }),
  syntax: {
    reasoning: { close: `\n${END_THINK}\n\n`, always: true },
    calls: {
      preamble: { close: "\n" },
      framing: "\n",
      open: `${TOOL_CALL}\n`,
      close: END_TOOL_CALL,
      call: { open: (name) => `${INVOKE}"${name}"`, beforeArguments: ">\n", close: `${END_INVOKE}\n` },
      arguments: {
        beforeKey: `${PARAMETER}"`,
        afterKey: '">',
        close: `${END_PARAMETER}\n`,
        stringEnds: [END_PARAMETER],
      },
    },
  },
});
