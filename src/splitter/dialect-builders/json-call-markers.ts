/** Tool calls delimited by special tokens: `SECTION CALL name SEPARATOR {json} /CALL … /SECTION`. */
import type { Marker } from "../dialect.ts";
import { END_THINK } from "./think-tags.ts";

interface JsonCallSyntax {
  /** All accepted variants of the section's opening and closing tokens. */
  section: [open: string[], close: string[]];
  call: [open: string, close: string];
  separator: string;
  /** Captures the group `name` in the text before `separator`. */
  namePattern: RegExp;
  /** Replaces `namePattern` if `separator` is missing. It must match only a complete name. */
  truncatedNamePattern: RegExp;
}

export function createJsonCallMarkers({
  section,
  call: [open, close],
  separator,
  namePattern,
  truncatedNamePattern,
}: JsonCallSyntax): Marker[] {
  return [
    { literals: section[0], action: "open-wrapper" },
    { literals: section[1], action: "close-wrapper" },
    { literals: [separator], action: "open-json" },
    { literals: [close], action: "close-call" },
    {
      literals: [open],
      header: {
        ends: [],
        lookaheads: [separator, "{", close],
        recoveryMarkers: [open, ...section.flat(), END_THINK],
        rules: [{ pattern: namePattern, action: "open-call" }],
        truncatedRules: [{ pattern: truncatedNamePattern, action: "open-call" }],
      },
    },
  ];
}
