import { createBadRequestError, GatewayError } from "../../core/errors.ts";
import { createEmptyUsage, type Usage } from "../../core/events.ts";
import type { Cluster } from "../../sglang/cluster.ts";
import type { EncodedPrompt } from "../../sglang/encoded-prompt.ts";
import type { UpstreamError } from "../../sglang/upstream-error.ts";
import { type FrameSink, UpstreamStream } from "../../sglang/upstream-stream.ts";
import type { Attempt, Recovery } from "../../telemetry/request-record.ts";
import { estimateContinuationBytes } from "../memory/estimates.ts";
import { createMemoryBusyError, tryReserve } from "../memory/memory.ts";
import type { PreparedRequest } from "../request/prepare-request.ts";
import type { RequestContext } from "../request/request-context.ts";
import { ClusterSelector } from "./cluster-selector.ts";
import {
  buildAnswerContinuation,
  buildContinuation,
  buildInitialRequest,
  type GenerationRequest,
  withMaxTokens,
} from "./continuation.ts";
import { OutputProcessor } from "./output-processor.ts";
import type { OutputSink } from "./output-sink.ts";
import { type ChoiceState, decideNextStep, type NextStep } from "./recovery-policy.ts";

/** What the choices of one attempt share. */
export interface ChoiceContext {
  context: RequestContext;
  prepared: PreparedRequest;
  attempt: Attempt;
  sink: OutputSink;
  /** Called after the frames of each read. A returned promise delays the next read. */
  flush(): Promise<void> | undefined;
}

/** Runs one of a response's `n` choices: generates, asks `decideNextStep`, and repeats until the choice ends. */
export class ChoiceRunner {
  readonly #shared: ChoiceContext;
  readonly #index: number;
  readonly #selector: ClusterSelector;
  /** The output errors that the output processor cannot detect. */
  readonly #outputErrors: string[] = [];
  #request: GenerationRequest;
  /** Overrides the output limit of `#request` for the next generation only. */
  #reducedMaxTokens: number | undefined;
  /** Why `#request` replaced the previous one. It is recorded once a cluster responds to it. */
  #recovery: Recovery | undefined;
  #output: OutputProcessor | undefined;
  #upstream: UpstreamStream | undefined;
  /** `sent` means that a cluster has the prompt and has not failed since. */
  #promptState: "pending" | "sent" = "pending";
  #hasReceivedFrame = false;
  /** Stays true after a restart. */
  #hasGeneratedTokens = false;
  #isCancelled = false;
  /** Ends the wait in `#waitUnlessCancelled`. */
  #wake: (() => void) | undefined;

  constructor(shared: ChoiceContext, index: number) {
    this.#shared = shared;
    this.#index = index;
    this.#selector = new ClusterSelector(shared.context, shared.prepared, shared.attempt);
    this.#request = buildInitialRequest(shared.prepared, index);
  }

  get prompt(): EncodedPrompt {
    return this.#request.prompt;
  }

  /** The prompt has yet to be sent, so it must not be evicted. */
  get isSending(): boolean {
    return this.#promptState === "pending" && !this.#isCancelled;
  }

  get usage(): Usage {
    return this.#output?.usage ?? createEmptyUsage();
  }

  /** Stands in for the cluster's own count until its first frame. */
  get estimatedInFlightPromptTokens(): number {
    return this.#promptState === "sent" ? this.prompt.estimatedTokens : 0;
  }

  findOutputErrors(): string[] {
    return this.#outputErrors.concat(this.#output?.findOutputErrors() ?? []);
  }

  async run(): Promise<void> {
    const selector = this.#selector;
    let cluster: Cluster | undefined;
    try {
      while (!this.#isCancelled) {
        cluster ??= selector.selectCluster();
        if (!cluster) {
          await this.#waitForCapacity();
          continue;
        }
        const error = await this.#generate(cluster);
        const step = this.#chooseNextStep(error);
        if (step !== "endReasoning" && step !== "reduceMaxTokens") {
          selector.recordResult(error);
          cluster = undefined;
        }
        if (step === "done") return;
        if (step === "fail") throw this.#createError(error);
        this.#applyStep(step, error);
        await this.#waitUnlessCancelled(this.#shared.flush());
      }
      selector.recordResult(undefined);
    } finally {
      // An exception in the gateway's own code shows nothing about the cluster.
      selector.abandonCluster();
    }
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#upstream?.cancel();
    this.#wake?.();
  }

  /** Ends the choice as if it had reached its output limit. */
  truncate(): void {
    this.#output?.truncate();
    this.cancel();
  }

  #generate(cluster: Cluster): Promise<UpstreamError | undefined> {
    const { prepared, sink, flush } = this.#shared;
    const isChat = cluster.transport === "chat";
    // A `chat` upstream renders its own prompt, so it cannot take a continuation.
    if (isChat && this.#request.isContinuation) this.#restart();
    const maxTokens = this.#reducedMaxTokens;
    const request = maxTokens === undefined ? this.#request : withMaxTokens(this.#request, maxTokens);
    const output =
      (request.isContinuation && this.#output) ||
      new OutputProcessor(prepared, isChat, (event) => sink.addEvent(this.#index, event));
    this.#output = output;
    this.#hasReceivedFrame = false;
    const frameSink: FrameSink = {
      onStart: ({ hasWordJoiners }) => {
        this.#promptState = "sent";
        output.stripsWordJoiners ||= hasWordJoiners;
      },
      onFrame: (frame) => {
        if (!this.#hasReceivedFrame) this.#recordFirstFrame();
        if (frame.text) sink.onRawText?.(frame.text);
        output.processFrame(frame);
        if (!frame.finish && (output.isDone || output.reasoningStopCause)) upstream.cancel();
      },
      flush,
    };
    // Cloudflare queues a request's seventh fetch while six wait for headers. One choice on one cluster abandons at
    // most one fetch, as its last step.
    const isAbortable = prepared.choiceCount > 1 || prepared.route.clusterIds.length > 1;
    const upstream = new UpstreamStream(cluster, frameSink, isAbortable);
    this.#upstream = upstream;
    return upstream.run(request.prompt, request.params);
  }

  #recordFirstFrame(): void {
    const { attempt } = this.#shared;
    this.#hasReceivedFrame = true;
    attempt.firstTokenAt ??= Date.now();
    if (this.#recovery) attempt.recoveries.push(this.#recovery);
    this.#selector.recordFirstFrame();
  }

  /** Only building a continuation shows whether memory and the grammar allow it. If not, decides again without it. */
  #chooseNextStep(error: UpstreamError | undefined): NextStep {
    const state = this.#getState();
    const step = decideNextStep(state, error);
    if (step === "done") return step;
    this.#recordInterruption(error);
    if ((step !== "continue" && step !== "endReasoning") || this.#tryContinuation(step)) return step;
    return decideNextStep({ ...state, canContinue: false }, error);
  }

  #getState(): ChoiceState {
    const { prepared, sink } = this.#shared;
    const { isContinuation } = this.#request;
    const isPromptEvicted = this.prompt.isEvicted;
    return {
      isContinuation,
      canReduceMaxTokens: (prepared.isMaxTokensDefault || isContinuation) && this.#reducedMaxTokens === undefined,
      isPromptEvicted,
      hasReceivedFrame: this.#hasReceivedFrame,
      completionTokens: this.usage.completionTokens,
      mustEndReasoning: !this.#isCancelled && this.#output?.reasoningStopCause !== undefined,
      canRestart: !sink.hasSentChoice(this.#index),
      canContinue: !isPromptEvicted && this.#output?.isRaw === true,
    };
  }

  #recordInterruption(error: UpstreamError | undefined): void {
    const { isCap } = this.#shared.prepared.thinkingBudget;
    if (error?.kind === "failed" && this.#hasReceivedFrame) this.#outputErrors.push("broken-stream");
    if (!error && isCap && this.#output?.reasoningStopCause === "budget") this.#outputErrors.push("overthinking");
    this.#hasGeneratedTokens ||= this.usage.completionTokens > 0;
    this.#promptState = "pending";
    this.#reducedMaxTokens = undefined;
  }

  #tryContinuation(step: "continue" | "endReasoning"): boolean {
    const { context, prepared } = this.#shared;
    const output = this.#output as OutputProcessor;
    const recovery = step === "continue" ? "continued" : output.reasoningStopCause;
    if (!tryReserve(context.memory, estimateContinuationBytes(prepared.prompt), "recovery")) return false;
    const buildRequest = step === "continue" ? buildContinuation : buildAnswerContinuation;
    const request = buildRequest(prepared, this.#request, output);
    context.memory.release("transient");
    if (!request) return false;
    this.#request = request;
    this.#recovery = recovery;
    if (request.params.sampling.maxTokens < 1) this.truncate();
    return true;
  }

  #applyStep(step: NextStep, error: UpstreamError | undefined): void {
    if (step === "truncate") this.truncate();
    else if (step === "restart") this.#restart();
    else if (step === "reduceMaxTokens") this.#reducedMaxTokens = error?.availableOutputTokens;
  }

  #restart(): void {
    const { prepared, sink } = this.#shared;
    if (sink.hasSentChoice(this.#index)) return;
    sink.discardPendingEvents(this.#index);
    this.#output = undefined;
    this.#request = buildInitialRequest(prepared, this.#index);
    this.#recovery = "restarted";
  }

  /** Only a continuation waits for full queues, since its output so far would otherwise be lost. */
  #waitForCapacity(): Promise<void> | undefined {
    const backoff = this.#request.isContinuation ? this.#selector.backOffForCapacity() : undefined;
    if (!backoff) throw this.#createError(undefined);
    return this.#waitUnlessCancelled(backoff);
  }

  #waitUnlessCancelled(promise: Promise<void> | undefined): Promise<void> | undefined {
    if (!promise) return undefined;
    return new Promise((resolve, reject) => {
      this.#wake = resolve;
      promise.then(resolve, reject);
      if (this.#isCancelled) resolve();
    });
  }

  #createError(error: UpstreamError | undefined): GatewayError {
    const { isContinuation } = this.#request;
    const { isMaxTokensDefault } = this.#shared.prepared;
    // The request would have fitted with a lower output limit, but its prompt is no longer in memory.
    if (error && error.availableOutputTokens > 0 && this.prompt.isEvicted && (isMaxTokensDefault || isContinuation))
      return createMemoryBusyError();
    if (error?.kind === "overflow") return new GatewayError("context-overflow", error.message, { param: "messages" });
    if (error?.kind === "rejected" && !isContinuation)
      return createBadRequestError(undefined, `The model rejected the request: ${error.message}`);
    if (!this.#hasGeneratedTokens) return this.#selector.createNoClusterError();
    return new GatewayError("broken-stream", "The model's response was interrupted before its end. Retry the request.");
  }
}
