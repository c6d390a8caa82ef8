import { Buffer } from "node:buffer";
import type { TokenLogprob } from "../core/events.ts";
import type { JsonObject } from "../core/json/value.ts";

/**
 * Encodes a token and its alternatives in OpenAI's format. `unknownBytes` is the `bytes` value for a token that is an
 * incomplete UTF-8 sequence.
 */
export function encodeLogprob({ token, logprob, alternatives }: TokenLogprob, unknownBytes: [] | null): JsonObject {
  // SGLang decodes an incomplete UTF-8 sequence as U+FFFD, so the token's bytes are unknown.
  const getBytes = (text: string): number[] | null => (text.includes("\uFFFD") ? unknownBytes : getUtf8Bytes(text));
  return {
    token,
    logprob,
    bytes: getBytes(token),
    top_logprobs: alternatives.map(({ token, logprob }) => ({ token, logprob, bytes: getBytes(token) })),
  };
}

/** ASCII fast path: on workerd, `Buffer.from` costs more than building the rest of a logprob entry. */
function getUtf8Bytes(text: string): number[] {
  const bytes = new Array<number>(text.length);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return [...Buffer.from(text)];
    bytes[index] = code;
  }
  return bytes;
}
