import { createEmptyUsage, type Event, type Usage } from "../../core/events.ts";
import { TextBuffer } from "../../core/text-buffer.ts";
import { WORD_JOINER } from "../../sglang/encoded-prompt.ts";
import type { Frame } from "../../sglang/transport.ts";
import { ChatDeltaParser } from "../../splitter/chat-delta-parser.ts";
import { Splitter } from "../../splitter/splitter.ts";
import { trimAfterReasoning } from "../../splitter/trim-after-reasoning.ts";
import { type ContractFailure, ContractValidator } from "../../validation/contract-validator.ts";
import { OutputValidator } from "../../validation/output-validator.ts";
import type { PreparedRequest } from "../request/prepare-request.ts";
import { TokenAligner } from "./token-aligner.ts";

/** Turns one choice's frames into events, across continuations, and tracks its raw text, usage and output errors. */
export class OutputProcessor {
  readonly usage: Usage = createEmptyUsage();
  /** True if word joiners were inserted into the prompt. They must not appear in the output. */
  stripsWordJoiners = false;
  readonly #request: PreparedRequest;
  #splitter: Splitter | ChatDeltaParser;
  /** Appended to the prompt of a continuation. */
  #rawText = new TextBuffer();
  /** The completion tokens before the current continuation. Undefined for the first generation. */
  #previousTokens: number | undefined;
  #canEndReasoning = true;
  readonly #emit: (event: Event) => void;
  readonly #outputValidator: OutputValidator;
  readonly #contractValidator: ContractValidator | undefined;
  /** Once set, no further event is emitted. */
  #failure: ContractFailure | undefined;
  /** The default `maxTokens`, or Infinity if the client set one. Truncation at the default still counts toward output errors. */
  readonly #defaultMaxTokens: number;
  /** Set on truncation: the parse errors until then, without those that truncation itself causes. */
  #errorsBeforeTruncation: string[] | undefined;
  /** Created by the first frame that has log probabilities. */
  #aligner: TokenAligner | undefined;
  #frameReasoningLength = 0;
  #hasReasoned = false;
  /** If false, text that looks like reasoning may be the answer of an upstream that reported no reasoning. */
  #hasReasoningInText: boolean;
  #hasBegunAnswer = false;

  constructor(request: PreparedRequest, isSplitUpstream: boolean, emit: (event: Event) => void) {
    const { dialect, split, format } = request;
    this.#splitter = new (isSplitUpstream ? ChatDeltaParser : Splitter)(dialect, split, (event) =>
      this.#processEvent(event),
    );
    this.#hasReasoningInText = !isSplitUpstream;
    this.#request = request;
    this.#emit = emit;
    const isPrefilled = split.start.channel === "content" && split.start.midText;
    this.#outputValidator = new OutputValidator({
      tools: split.tools,
      format,
      isPrefilled,
      choiceCount: request.choiceCount,
    });
    this.#contractValidator = request.contract && new ContractValidator(request.contract);
    this.#defaultMaxTokens = request.isMaxTokensDefault ? request.params.sampling.maxTokens : Number.POSITIVE_INFINITY;
  }

  /** A stop string makes this true before the cluster has finished. */
  get isDone(): boolean {
    return this.#splitter.done;
  }

  /** Something other than reasoning has been emitted. */
  get hasBegunAnswer(): boolean {
    return this.#hasBegunAnswer;
  }

  /** False if an upstream parser has already processed the model's text. */
  get isRaw(): boolean {
    return this.#splitter instanceof Splitter;
  }

  /** Defined if reasoning must be ended now. */
  get reasoningStopCause(): "budget" | "loop" | undefined {
    if (!this.#splitter.isReasoning || !this.#canEndReasoning || this.isDone) return undefined;
    if (this.#outputValidator.isReasoningInLoop) return "loop";
    const isBudgetSpent = this.usage.reasoningTokens >= this.#request.thinkingBudget.tokens;
    return isBudgetSpent && (this.#hasReasoningInText || this.#hasReasoned) ? "budget" : undefined;
  }

  /** Validates against schemas, so call it once, after the output has ended. */
  findOutputErrors(): string[] {
    const wasTruncated = this.#errorsBeforeTruncation !== undefined || !this.isDone;
    const errors = [
      ...(this.#errorsBeforeTruncation ?? this.#splitter.faults),
      ...this.#outputValidator.getErrors(wasTruncated),
    ];
    const contractError = this.#failure?.outputError;
    return contractError && !errors.includes(contractError) ? [...errors, contractError] : errors;
  }

  truncate(): void {
    if (this.isDone) return;
    this.#markTruncated();
    this.#splitter.finish("length");
    // Buffered text ended an invalid call. That text was suppressed, so the client sees the call as truncated.
    if (this.#failure) this.#emit({ type: "finish", reason: "length" });
  }

  /** Rewinds to the end of the emitted reasoning. Returns false if there was none, or if a marker may have begun. */
  rewind(): boolean {
    const { dialect, split } = this.#request;
    const reasoning = trimAfterReasoning(dialect, split, this.#rawText.toString());
    let isReplay = true;
    this.#splitter = new Splitter(dialect, split, (event) => isReplay || this.#processEvent(event));
    this.#rawText = new TextBuffer();
    this.#pushRawText(reasoning);
    isReplay = false;
    this.#aligner?.dropBufferedTokens();
    this.#canEndReasoning = true;
    return this.#splitter.isReasoning && !this.#splitter.hasBufferedText;
  }

  endReasoning(endMarker: string): void {
    this.rewind();
    this.#pushRawText(endMarker);
    this.#canEndReasoning = false;
  }

  /** Returns the raw text so far. Later frames belong to a new generation, whose prompt ends with that text. */
  startContinuation(): string {
    this.#previousTokens = this.usage.completionTokens;
    this.#aligner?.dropFragments();
    return this.#rawText.toString();
  }

  /** Throws an "invalid-output" error if the output violates the request's contract. `usage` then includes this frame. */
  processFrame(frame: Frame): void {
    this.#applyFrame(frame);
    if (this.#failure) throw this.#failure.error;
  }

  #applyFrame(frame: Frame): void {
    const { usage } = this;
    const completionTokens = frame.completionTokens + (this.#previousTokens ?? 0);
    const wasReasoning = this.#splitter.isReasoning;
    this.#frameReasoningLength = 0;
    if (this.#splitter instanceof ChatDeltaParser) this.#pushParsed(this.#splitter, frame);
    else this.#pushText(frame);

    if (this.#splitter.isReasoning && !this.#hasBegunAnswer) usage.reasoningTokens = completionTokens;
    else if (this.#splitter.isReasoning && wasReasoning)
      usage.reasoningTokens += completionTokens - usage.completionTokens;
    else if (wasReasoning || this.#frameReasoningLength > 0)
      usage.reasoningTokens += this.#estimateReasoningTokens(frame, completionTokens);
    usage.completionTokens = completionTokens;
    if (this.#previousTokens === undefined) {
      usage.promptTokens = frame.promptTokens;
      usage.cachedTokens = frame.cachedTokens;
      usage.estimated = frame.estimated;
    } else if (frame.finish) usage.estimated ||= frame.estimated;
    if (!frame.finish) return;
    if (frame.finish === "length" && !this.isDone && completionTokens < this.#defaultMaxTokens) this.#markTruncated();
    this.#splitter.finish(frame.finish);
    // The text that was buffered as possible reasoning turned out to be the answer.
    if (this.#splitter instanceof ChatDeltaParser && !this.#hasReasoned) usage.reasoningTokens = 0;
  }

  #markTruncated(): void {
    this.#errorsBeforeTruncation ??= [...this.#splitter.faults];
  }

  /** For a frame that is only partly reasoning: one token for the marker, and the rest in proportion to the text. */
  #estimateReasoningTokens({ text, parsed = [] }: Frame, completionTokens: number): number {
    const tokens = completionTokens - this.usage.completionTokens;
    const length = parsed.reduce(
      (sum, delta) => sum + (delta.type === "call" ? delta.name : delta.text).length,
      text.length,
    );
    return Math.min(tokens, 1 + Math.round((tokens * this.#frameReasoningLength) / Math.max(1, length)));
  }

  #pushParsed(splitter: ChatDeltaParser, frame: Frame): void {
    if (frame.hasReasoningInText) this.#hasReasoningInText = true;
    for (const delta of frame.parsed ?? []) if (delta.type === "reasoning") splitter.pushParsed(delta);
    if (frame.text) this.#pushText(frame);
    for (const delta of frame.parsed ?? []) if (delta.type !== "reasoning") splitter.pushParsed(delta);
  }

  #pushText({ text, logprobs }: Frame): void {
    if (logprobs) this.#getAligner().push(text, logprobs);
    else this.#pushRawText(text);
  }

  #pushRawText(text: string): void {
    this.#rawText.append(text);
    this.#splitter.push(text);
  }

  #getAligner(): TokenAligner {
    this.#aligner ??= new TokenAligner({
      write: (text) => this.#pushRawText(text),
      hasBufferedText: () => this.#splitter.hasBufferedText,
    });
    return this.#aligner;
  }

  #processEvent(event: Event): void {
    if (event.type === "reasoning") {
      this.#frameReasoningLength += event.text.length;
      this.#hasReasoned = true;
    } else this.#hasBegunAnswer = true;
    if (this.#aligner?.hasBufferedTokens) {
      if (event.type === "reasoning" || event.type === "content") event.logprobs = this.#aligner.takeTokens(event.text);
      else this.#aligner.dropBufferedTokens();
    }
    // Only after splitting: without its joiner, a copied special-token literal would be parsed as a marker.
    if (this.stripsWordJoiners) stripWordJoiners(event);
    if (event.type === "finish" && event.stopString !== undefined) this.#markTruncated();
    this.#outputValidator.processEvent(event);
    this.#failure ??= this.#contractValidator?.processEvent(event);
    if (!this.#failure) this.#emit(event);
  }
}

function stripWordJoiners(event: Event): void {
  const strip = (text: string): string => text.replaceAll(WORD_JOINER, "");
  if ("text" in event) event.text = strip(event.text);
  if (event.type === "call") event.name = strip(event.name);
  if ("logprobs" in event) for (const entry of event.logprobs ?? []) entry.token = strip(entry.token);
}
