import type { Syntax } from "../grammar/syntax.ts";
import { CLOSE, END_OF_MESSAGE, OPEN, SEP } from "./dialect.ts";
import { closeTag, END_THINKING, escapeAttribute, openTag } from "./markup.ts";

export const SYNTAX: Syntax = {
  markers: [OPEN, CLOSE, SEP, END_OF_MESSAGE],
  reasoning: { close: END_THINKING },
  answer: { close: closeTag("response") + closeTag("message") },
  calls: {
    open: closeTag("response") + openTag("tools"),
    close: closeTag("tools") + closeTag("message"),
    call: {
      open: (name) => `${OPEN}call tool="${escapeAttribute(name)}" index="`,
      numberedFrom: 1,
      beforeArguments: `"${SEP}`,
      close: closeTag("call"),
    },
    arguments: {
      beforeKey: `${OPEN}argument key="`,
      escapeKey: escapeAttribute,
      afterKey: (type) => `" type="${type}"${SEP}`,
      close: closeTag("argument"),
      stringEnds: [CLOSE, END_OF_MESSAGE],
    },
  },
};
