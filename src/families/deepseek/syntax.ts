import { expandLiterals } from "../../splitter/dialect-builders/patterns.ts";
import { END_THINK } from "../../splitter/dialect-builders/think-tags.ts";
import type { Syntax } from "../grammar/syntax.ts";
import { BARE_PARAMETER, CLOSE, EOS, OPEN } from "./dialect.ts";
import type { DsmlTags } from "./markup.ts";

export function buildSyntax({ block, invoke, parameter }: DsmlTags): Syntax {
  return {
    markers: [OPEN, CLOSE, END_THINK, EOS],
    reasoning: { close: END_THINK },
    calls: {
      framing: "\n\n",
      open: `<${block}>\n`,
      close: `</${block}>`,
      call: {
        open: (name) => `<${invoke} name="${name}"`,
        beforeArguments: ">\n",
        blank: "\n",
        close: `</${invoke}>\n`,
      },
      arguments: {
        beforeKey: `<${parameter} name="`,
        afterKey: (type) => `" string="${type === "string"}">`,
        close: `</${parameter}>\n`,
        stringEnds: [CLOSE, ...expandLiterals("\n", [OPEN, ...BARE_PARAMETER]), EOS],
      },
    },
  };
}
