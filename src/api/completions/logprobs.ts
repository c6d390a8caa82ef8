import type { TextEvent, TokenLogprob } from "../../core/events.ts";

interface Logprobs {
  tokens: string[];
  token_logprobs: number[];
  top_logprobs: Record<string, number>[];
  text_offset: number[];
}

/**
 * Encodes one choice's log probabilities incrementally. As at OpenAI, `text_offset` counts from the start of the
 * prompt.
 */
export class LogprobsEncoder {
  #offset: number;

  constructor(firstOffset: number) {
    this.#offset = firstOffset;
  }

  encodeNext(events: TextEvent[]): Logprobs {
    const tokenLogprobs = events.flatMap((event) => event.logprobs ?? []);
    return {
      tokens: tokenLogprobs.map(({ token }) => token),
      token_logprobs: tokenLogprobs.map(({ logprob }) => logprob),
      top_logprobs: tokenLogprobs.map(encodeTopLogprobs),
      text_offset: events.flatMap((event) => this.#computeOffsets(event)),
    };
  }

  /** A token that is an incomplete UTF-8 sequence is not found in `text`, and gets the previous token's end offset. */
  #computeOffsets({ text, logprobs = [] }: TextEvent): number[] {
    const start = this.#offset;
    this.#offset += countCodePoints(text);
    let end = 0;
    return logprobs.map(({ token }) => {
      const tokenStart = text.indexOf(token, end);
      if (tokenStart >= 0) end = tokenStart + token.length;
      return start + countCodePoints(text.slice(0, tokenStart < 0 ? end : tokenStart));
    });
  }
}

/** Counts code points, which is how Python indexes a string. */
export function countCodePoints(text: string): number {
  let count = 0;
  for (const _ of text) count++;
  return count;
}

/** Always includes the sampled token. If two tokens have the same text, the more likely one is kept. */
function encodeTopLogprobs(sampled: TokenLogprob): Record<string, number> {
  const logprobsByToken = new Map<string, number>();
  for (const { token, logprob } of [...sampled.alternatives, sampled])
    if (!logprobsByToken.has(token)) logprobsByToken.set(token, logprob);
  return Object.fromEntries(logprobsByToken);
}
