import type { ParsedDelta, TokenLogprob } from "../core/events.ts";
import { CHARACTERS_PER_TOKEN } from "./encoded-prompt.ts";
import type { Frame, FrameDecoder, Transport } from "./transport.ts";
import { UpstreamError } from "./upstream-error.ts";

/** An upstream's parser can split one step's output into several frames that all carry the same count. */
export const MAX_FRAMES_PER_COUNT = 16;

/**
 * A decoder does not validate a cluster's fields, and returns 0 for a missing count. This wrapper validates their types
 * and fills in missing counts. A ledger rejects a batch with a non-numeric count, which would block all of that
 * tenant's later usage.
 */
export function withFrameValidation(transport: Transport): Transport {
  return {
    ...transport,
    createDecoder: (request) => new ValidatingDecoder(transport.createDecoder(request), request.prompt.estimatedTokens),
  };
}

class ValidatingDecoder implements FrameDecoder {
  readonly #decoder: FrameDecoder;
  readonly #estimatedPromptTokens: number;
  /** The last counts that the cluster reported. */
  readonly #reported = { promptTokens: 0, cachedTokens: 0, completionTokens: 0 };
  /** The output since `completionTokens` last increased. */
  #uncountedFrames = 0;
  #uncountedCharacters = 0;
  #isOutputEstimated = false;

  constructor(decoder: FrameDecoder, estimatedPromptTokens: number) {
    this.#decoder = decoder;
    this.#estimatedPromptTokens = estimatedPromptTokens;
  }

  decode(data: string): Frame | undefined {
    const frame = this.#decoder.decode(data);
    if (!frame) return undefined;
    if (!isValidFrame(frame)) throw new UpstreamError("failed", "a frame has a field of the wrong type");
    this.#trackUncountedOutput(frame);
    const reported = this.#reported;
    reported.promptTokens = advanceCount("prompt_tokens", reported.promptTokens, frame.promptTokens);
    reported.completionTokens = advanceCount("completion_tokens", reported.completionTokens, frame.completionTokens);
    reported.cachedTokens = frame.cachedTokens || reported.cachedTokens;

    frame.promptTokens = reported.promptTokens || this.#estimatedPromptTokens;
    // A `cachedTokens` above `promptTokens` would make the cost negative.
    frame.cachedTokens = Math.min(reported.cachedTokens, frame.promptTokens);
    frame.completionTokens = reported.completionTokens + (this.#isOutputEstimated ? this.#estimateUncounted() : 0);
    if (this.#isOutputEstimated || reported.promptTokens === 0) frame.estimated = true;
    return frame;
  }

  #trackUncountedOutput(frame: Frame): void {
    if (frame.completionTokens > this.#reported.completionTokens) {
      this.#uncountedFrames = this.#uncountedCharacters = 0;
    } else if (hasOutput(frame)) {
      this.#uncountedFrames++;
      this.#uncountedCharacters += frame.text.length;
      for (const part of frame.parsed ?? [])
        this.#uncountedCharacters += ("text" in part ? part.text : part.name).length;
    } else if (frame.completionTokens === 0) return;
    this.#isOutputEstimated = frame.completionTokens === 0 || this.#uncountedFrames > MAX_FRAMES_PER_COUNT;
  }

  /** A frame is at least one token, but an upstream's parser can buffer an entire tool call into a single frame. */
  #estimateUncounted(): number {
    return Math.max(this.#uncountedFrames, Math.floor(this.#uncountedCharacters / CHARACTERS_PER_TOKEN));
  }
}

function advanceCount(field: string, previous: number, next: number): number {
  if (next > 0 && next < previous)
    throw new UpstreamError("failed", `\`${field}\` decreased from ${previous} to ${next}`);
  return next || previous;
}

export function hasOutput({ text, parsed }: Frame): boolean {
  return text !== "" || (parsed?.some((part) => part.type === "call" || part.text !== "") ?? false);
}

function isValidFrame({
  text,
  parsed,
  promptTokens,
  cachedTokens,
  completionTokens,
  logprobs,
  finish,
}: Frame): boolean {
  return (
    typeof text === "string" &&
    isCount(promptTokens) &&
    isCount(cachedTokens) &&
    isCount(completionTokens) &&
    (finish === undefined || typeof finish === "string") &&
    (parsed === undefined || parsed.every(isValidDelta)) &&
    (!logprobs || logprobs.every(isValidLogprob))
  );
}

function isCount(count: number): boolean {
  return Number.isInteger(count) && count >= 0 && count < 2 ** 31;
}

function isValidDelta(delta: ParsedDelta): boolean {
  return typeof (delta.type === "call" ? delta.name : delta.text) === "string";
}

function isValidLogprob(entry: TokenLogprob): boolean {
  return isValidTokenScore(entry) && entry.alternatives.every(isValidTokenScore);
}

/** Some upstreams serialize negative infinity as null. */
function isValidTokenScore({ token, logprob }: Omit<TokenLogprob, "alternatives">): boolean {
  return typeof token === "string" && (logprob === null || typeof logprob === "number");
}
