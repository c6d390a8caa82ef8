/** The base of every dialect that has `<think>` tags. */
import type { Dialect, Marker } from "../dialect.ts";

export const THINK = "<think>";
export const END_THINK = "</think>";
/** ChatML's end of turn. */
export const IM_END = "<|im_end|>";
/** The end-of-document token of Qwen and GLM, which also stops generation. */
export const END_OF_TEXT = "<|endoftext|>";

/** Creates a dialect with think tags. `callMarkers` match only if the request declares tools. */
export function createThinkDialect(endTokens: string[], callMarkers: Marker[]): Dialect {
  return {
    endTokens,
    specialTokens: endTokens,
    framingNewlines: true,
    entities: [],
    markers: [
      { literals: [THINK], action: "open-reasoning" },
      { literals: [END_THINK], action: "close-reasoning" },
      { literals: endTokens, action: "ignore" },
      ...callMarkers.map((marker): Marker => ({ scope: "with-tools", ...marker })),
    ],
  };
}

/**
 * Adds the tokenizer's EOS `token`. Text about tokenizers may quote it, so it is dropped only at the end of the output.
 */
export function addEndToken(token: string, dialect: Dialect): Dialect {
  return { ...dialect, endTokens: [...dialect.endTokens, token], specialTokens: [...dialect.specialTokens, token] };
}

export const thinkDialect: Dialect = createThinkDialect([], []);
