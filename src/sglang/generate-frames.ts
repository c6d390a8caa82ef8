import type { TokenLogprob } from "../core/events.ts";
import type { Cluster } from "./cluster.ts";
import { type Frame, type FrameDecoder, MIN_LOGPROB } from "./transport.ts";
import { classifyErrorFrame, classifyUpstreamError, UpstreamError, type WireError } from "./upstream-error.ts";

type WireLogprob = [logprob: number | null, id: number, text: string | null];

interface WireFinishReason {
  type: string;
  matched?: unknown;
  message?: string;
  status_code?: number | null;
}

interface WireFrame {
  error?: WireError;
  text?: string;
  output_ids?: number[];
  meta_info?: {
    /** A router in front of gRPC workers sends only the type. */
    finish_reason?: WireFinishReason | string | null;
    prompt_tokens?: number;
    completion_tokens?: number;
    cached_tokens?: number;
    output_token_logprobs?: WireLogprob[];
    output_top_logprobs?: (WireLogprob[] | null)[];
  };
}

/** An incremental frame rarely starts with the previous frame's text, and almost never this many times in a row. */
const MAX_AMBIGUOUS_FRAMES = 32;

/** Turns the frames of one `/generate` stream into deltas. */
export class GenerateFrameDecoder implements FrameDecoder {
  readonly #cluster: Cluster;
  #mode: Cluster["frames"];
  #tokenCount = 0;
  /** The last frame's text, which a cumulative frame repeats. */
  #previousText = "";
  /** Text that is withheld until the frame mode is known. It is new output only if frames are incremental. */
  #bufferedText = "";
  #ambiguousFrameCount = 0;

  constructor(cluster: Cluster, mode: Cluster["frames"]) {
    this.#cluster = cluster;
    this.#mode = mode;
  }

  decode(data: string): Frame | undefined {
    if (data === "[DONE]") return undefined;
    const { error, text, output_ids: ids, meta_info: meta }: WireFrame = JSON.parse(data);
    if (error) throw classifyErrorFrame(this.#cluster, error);
    const reason = typeof meta?.finish_reason === "string" ? { type: meta.finish_reason } : meta?.finish_reason;
    // An abort frame may repeat all earlier text, so its text is ignored.
    if (reason?.type === "abort")
      throw classifyUpstreamError(this.#cluster, reason.status_code ?? 500, reason.message ?? "");
    if (reason?.matched === "NaN happened") throw new UpstreamError("failed", "the model produced NaN");
    if (typeof text !== "string" || meta?.completion_tokens === undefined) {
      throw new UpstreamError("failed", "a frame has no text or no token count");
    }

    const previousTokenCount = this.#tokenCount;
    if (previousTokenCount > 0) this.#checkMode(ids && ids.length >= meta.completion_tokens, text);
    const isFrameModeUnknown = previousTokenCount > 0 && !this.#mode;
    if (isFrameModeUnknown && (reason ? this.#previousText !== "" : ++this.#ambiguousFrameCount > MAX_AMBIGUOUS_FRAMES))
      throw createUnknownModeError();
    this.#tokenCount = meta.completion_tokens;
    const logprobs = meta.output_token_logprobs
      ? decodeLogprobs(meta, isFrameModeUnknown || this.#mode === "incremental" ? 0 : previousTokenCount)
      : undefined;
    // The stop token is counted and has a logprob, but is not in the text.
    if (typeof reason?.matched === "number") logprobs?.pop();
    return {
      text: isFrameModeUnknown && this.#previousText !== "" ? this.#bufferText(text) : this.#extractDelta(text),
      promptTokens: meta.prompt_tokens ?? 0,
      cachedTokens: meta.cached_tokens ?? 0,
      completionTokens: meta.completion_tokens,
      logprobs,
      finish: reason ? parseFinishType(reason.type) : undefined,
    };
  }

  /**
   * Infers or verifies the frame mode. From the second frame on, the number of `output_ids` shows whether frames are
   * cumulative.
   */
  #checkMode(repeatsIds: boolean | undefined, text: string): void {
    if (repeatsIds === undefined) {
      if (!this.#mode) throw createUnknownModeError();
      return;
    }
    // Older builds send only the new ids but all the text, so ids alone cannot prove that frames are incremental.
    if (!this.#mode && !repeatsIds && text.startsWith(this.#previousText)) return;
    this.#mode ??= repeatsIds ? "cumulative" : "incremental";
    if (repeatsIds !== (this.#mode === "cumulative")) throw this.#createModeMismatchError();
  }

  #bufferText(text: string): string {
    this.#bufferedText += text;
    this.#previousText = text;
    return "";
  }

  #extractDelta(text: string): string {
    if (this.#mode === "incremental") {
      const bufferedText = this.#bufferedText;
      this.#bufferedText = "";
      return bufferedText + text;
    }
    const previousText = this.#previousText;
    this.#previousText = text;
    if (text.slice(0, previousText.length) !== previousText) throw this.#createModeMismatchError();
    return text.slice(previousText.length);
  }

  #createModeMismatchError(): UpstreamError {
    return new UpstreamError("failed", `frames are not ${this.#mode}, contrary to \`frames\` or /server_info`);
  }
}

function parseFinishType(type: string): Frame["finish"] {
  if (type === "stop" || type === "length") return type;
  throw new UpstreamError("failed", "the type of `finish_reason` is none of stop, length and abort");
}

function createUnknownModeError(): UpstreamError {
  return new UpstreamError("failed", "cannot determine whether frames are cumulative; set `frames`");
}

function decodeLogprobs(meta: NonNullable<WireFrame["meta_info"]>, startIndex: number): TokenLogprob[] {
  const decode = ([logprob, , text]: WireLogprob): Omit<TokenLogprob, "alternatives"> => ({
    token: text ?? "",
    logprob: logprob ?? MIN_LOGPROB,
  });
  // SGLang serializes a cumulative frame's lists by reference, so they can include tokens of the next frame.
  return (meta.output_token_logprobs ?? []).slice(startIndex, meta.completion_tokens).map((entry, index) => ({
    ...decode(entry),
    alternatives: meta.output_top_logprobs?.[startIndex + index]?.map(decode) ?? [],
  }));
}
