import type { Frame, FrameDecoder, UpstreamRequest } from "./transport.ts";
import { classifyErrorFrame, UpstreamError, type WireError } from "./upstream-error.ts";

export interface WireChoice {
  finish_reason?: string | null;
  matched_stop?: unknown;
}

interface WireChunk<Choice> {
  error?: WireError;
  choices?: Choice[];
  usage?: {
    prompt_tokens?: number | null;
    completion_tokens?: number | null;
    prompt_tokens_details?: { cached_tokens?: number } | null;
  } | null;
}

export type Delta = Pick<Frame, "text" | "parsed" | "hasReasoningInText" | "logprobs">;

const ZERO_COUNTS = { promptTokens: 0, cachedTokens: 0, completionTokens: 0 };
const FINISH_REASONS: Record<string, Frame["finish"]> = { stop: "stop", tool_calls: "stop", length: "length" };

/**
 * Decodes the chunks of either OpenAI-style route. The final usage follows `finish_reason`, so `finish` is deferred to
 * `[DONE]`.
 */
export class OpenAiFrameDecoder<Choice extends WireChoice> implements FrameDecoder {
  readonly #request: UpstreamRequest;
  readonly #decodeDelta: (choice: Choice) => Delta;
  #finish: Frame["finish"];

  constructor(request: UpstreamRequest, decodeDelta: (choice: Choice) => Delta) {
    this.#request = request;
    this.#decodeDelta = decodeDelta;
  }

  decode(data: string): Frame | undefined {
    if (data === "[DONE]") return this.#finish && { text: "", ...ZERO_COUNTS, finish: this.#finish };
    const { error, choices, usage }: WireChunk<Choice> = JSON.parse(data);
    if (error) throw classifyErrorFrame(this.#request.cluster, error);
    const choice = choices?.[0];
    if (choice?.finish_reason) this.#recordFinishReason(choice.finish_reason, choice.matched_stop);
    const delta = choice ? this.#decodeDelta(choice) : { text: "" };
    // The stop token is counted and has a logprob, but is not in the text.
    if (typeof choice?.matched_stop === "number") delta.logprobs?.pop();

    return {
      ...delta,
      promptTokens: usage?.prompt_tokens ?? 0,
      cachedTokens: usage?.prompt_tokens_details?.cached_tokens ?? 0,
      completionTokens: usage?.completion_tokens ?? 0,
    };
  }

  #recordFinishReason(reason: string, matched: unknown): void {
    // The kind `rejected` prevents failover, which would bypass the content filter.
    if (reason === "content_filter") throw new UpstreamError("rejected", "its content filter ended the response.");
    this.#finish = matched === "NaN happened" ? undefined : FINISH_REASONS[reason];
    if (!this.#finish)
      throw new UpstreamError("failed", "the generation was aborted, or its `finish_reason` is unknown");
  }
}
