import { CHARACTERS_PER_TOKEN } from "./encoded-prompt.ts";
import { hasOutput, MAX_FRAMES_PER_COUNT } from "./frame-validation.ts";
import type { Frame, UpstreamRequest } from "./transport.ts";
import { UpstreamError } from "./upstream-error.ts";

const MIB = 1024 * 1024;
const BASE_FRAME_BYTES = 4 * MIB;
const MAX_FRAME_BYTES = 32 * MIB;
/** A cumulative frame repeats every token's text and id, and each of its log probabilities. */
const FRAME_BYTES_PER_ENTRY = 48;
/** A token is at least one byte, and a UTF-16 code unit at most three. */
const MAX_TOKENS_PER_CHARACTER = 3;
/** An allowance for the tokens that an upstream's chat template adds to the prompt. */
const MAX_TEMPLATE_TOKENS = 16_384;
/** Only the model's image processor knows the real number. This exceeds the context length of every family. */
const MAX_IMAGE_TOKENS = 4_000_000;
/** Under speculative decoding, the last step can pass `max_new_tokens`. */
const MAX_OVERSHOOT_TOKENS = 32;

/** Checks that one response stream's frame sizes and token counts are possible for its request. */
export class StreamLimits {
  readonly #maxFrameBytes: number;
  readonly #maxPromptTokens: number;
  readonly #maxTokens: number;
  #bytesSinceEvent = 0;
  #outputFrames = 0;
  #completionTokens = 0;

  /** Construct it before the request is sent, after which the prompt may be evicted. */
  constructor({ prompt, params }: UpstreamRequest) {
    this.#maxTokens = params.sampling.maxTokens;
    const entriesPerToken = params.logprobs === undefined ? 1 : params.logprobs + 2;
    const frameBytes = BASE_FRAME_BYTES + this.#maxTokens * entriesPerToken * FRAME_BYTES_PER_ENTRY;
    this.#maxFrameBytes = params.returnRoutedExperts ? MAX_FRAME_BYTES : Math.min(frameBytes, MAX_FRAME_BYTES);
    const maxTextTokens = prompt.estimatedTokens * CHARACTERS_PER_TOKEN * MAX_TOKENS_PER_CHARACTER;
    this.#maxPromptTokens = maxTextTokens + MAX_TEMPLATE_TOKENS + (prompt.images ? MAX_IMAGE_TOKENS : 0);
  }

  /** Throws if too many bytes have been read since the last `recordEvent`. */
  recordBytes(byteCount: number): void {
    this.#bytesSinceEvent += byteCount;
    if (this.#bytesSinceEvent > this.#maxFrameBytes) {
      throw new UpstreamError("failed", `a frame exceeds ${this.#maxFrameBytes} bytes`);
    }
  }

  recordEvent(): void {
    this.#bytesSinceEvent = 0;
  }

  /** Throws if a count is impossible. Returns false for a frame without a new token, output or finish reason. */
  acceptFrame(frame: Frame): boolean {
    const maxTokens = this.#maxTokens;
    if (frame.promptTokens > this.#maxPromptTokens) {
      throw new UpstreamError("failed", `\`prompt_tokens\` is ${frame.promptTokens}, more than the prompt can have`);
    }
    if (frame.estimated) frame.completionTokens = Math.min(frame.completionTokens, maxTokens);
    const isOutput = hasOutput(frame);
    if (isOutput) this.#outputFrames++;
    // The number of frames bounds a stream whose counts are estimated.
    const minTokens = Math.max(frame.completionTokens, Math.floor(this.#outputFrames / MAX_FRAMES_PER_COUNT));
    if (minTokens > maxTokens + MAX_OVERSHOOT_TOKENS) {
      throw new UpstreamError("failed", `its output has ${minTokens} tokens, but the request's limit is ${maxTokens}`);
    }
    const hasNewTokens = frame.completionTokens > this.#completionTokens;
    this.#completionTokens = frame.completionTokens;
    return hasNewTokens || isOutput || frame.finish !== undefined;
  }
}
