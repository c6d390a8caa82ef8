import type { Header, Marker } from "../dialect.ts";

/**
 * Creates the markers of a `<…tool_call>` element around calls, including common misspellings. Text may quote such
 * tags, so `opener` is markup only if one of `header.lookaheads` follows it.
 */
export function createWrapperMarkers(opener: string, header: Partial<Header> & Pick<Header, "lookaheads">): Marker[] {
  const literals = ["tool_call", "tool_calls", "toolcall", "tool-call"].map((word) =>
    opener.replace("tool_call", word),
  );
  const rules: Header["rules"] = [{ pattern: /^/, action: "open-wrapper" }];
  return [
    {
      literals,
      header: { prefixPattern: /^\s*$/, ends: [], recoveryMarkers: [], rules, truncatedRules: [], ...header },
    },
    { literals: literals.map((literal) => literal.replace("<", "</")), action: "close-wrapper" },
    createEmptyElementMarker(opener),
  ];
}

/** Prompts contain `<tool_call></tool_call>`, and models quote it. It is literal text if other text follows. */
export function createEmptyElementMarker(opener: string): Marker {
  return {
    literals: [opener + opener.replace("<", "</")],
    header: { prefixPattern: /^\s*$/, ends: [], recoveryMarkers: [], rules: [] },
  };
}
