import { GatewayError, toGatewayError } from "../../core/errors.ts";
import type { Usage } from "../../core/events.ts";
import { BYTES_PER_BUFFERED_TOKEN, estimatePinnedBytes } from "../memory/estimates.ts";
import { type ChoiceContext, ChoiceRunner } from "./choice-runner.ts";
import { RetainedPrompts } from "./retained-prompts.ts";

/** Timers and the request's abort signal are costly, so a response that ends sooner than this does without. */
const MONITORING_DELAY_MS = 100;
/** A third of the time after which a quota reservation expires. */
const PROGRESS_INTERVAL_MS = 20_000;

export interface ResponseRunnerOptions extends Omit<ChoiceContext, "flush"> {
  /** Its `signal` aborts when the client disconnects. */
  client?: Pick<Request, "signal">;
  /** Runs only this many of the request's `n` choices. */
  choiceCount?: number;
}

/** Runs one attempt's choices concurrently. If one fails, or the client disconnects, all of them stop. */
export class ResponseRunner {
  readonly #options: ResponseRunnerOptions;
  readonly #choices: ChoiceRunner[];
  readonly #prompts: RetainedPrompts;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #bufferedTokens = 0;
  #isCancelled = false;

  /** Trades the memory for parsing and rendering for the memory that the response needs. Throws if there is none. */
  constructor(options: ResponseRunnerOptions) {
    const { context, prepared, choiceCount = prepared.choiceCount } = options;
    const { params, split, format, prompt } = prepared;
    const shared = { ...options, flush: () => this.#flush() };
    this.#options = options;
    this.#choices = Array.from({ length: choiceCount }, (_, index) => new ChoiceRunner(shared, index));
    this.#prompts = new RetainedPrompts(prompt, this.#choices);

    const schemas = split.tools.map(({ parameters }) => parameters);
    if (format?.type === "json_schema") schemas.push(format.schema);
    context.memory.release("transient");
    void context.memory.reserve(estimatePinnedBytes(choiceCount, params.grammar, schemas), "pinned");
    context.memory.retain(this.#prompts);
  }

  /** Fills in the attempt's usage and output errors, and throws if it failed. */
  async run(): Promise<void> {
    const { context, attempt, sink } = this.#options;
    sink.open(() => this.#cancel());
    this.#timer = setTimeout(() => this.#startMonitoring(), MONITORING_DELAY_MS);
    try {
      await Promise.all(this.#choices.map((choice) => choice.run()));
      if (this.#isCancelled) throw createClientLeftError();
      const usage = this.#getUsage();
      // Before the last write, so that a response that the client has in full is billed even after a crash.
      const committed = context.accounting?.commitUsage(usage);
      if (committed) await committed;
      sink.end?.(usage);
      attempt.usage = usage;
      attempt.outputErrors = this.#findOutputErrors();
    } catch (thrown) {
      const cause = toGatewayError(thrown);
      const error = this.#isCancelled ? createClientLeftError() : cause;
      this.#recordFailure(error);
      throw error;
    } finally {
      this.#cancel();
      clearTimeout(this.#timer);
    }
  }

  #recordFailure(error: GatewayError): void {
    const { attempt, sink } = this.#options;
    // A client can cause these at will, so it pays for the generation. After other errors it pays only if it got output.
    if (error.kind === "client-left" || error.kind === "invalid-output") {
      attempt.usage = this.#getUsageWithEstimatedPrompt();
      attempt.outputErrors = this.#findOutputErrors();
    } else if (sink.hasSentOutput) attempt.usage = this.#getUsage();
    this.#cancel();
    // A fallback needs the memory.
    this.#prompts.evict();
  }

  #findOutputErrors(): string[] {
    return [...new Set(this.#choices.flatMap((choice) => choice.findOutputErrors()))];
  }

  /** The prompt counts once. Later choices find it in the cache, which is not a saving that the client made. */
  #getUsage(): Usage {
    const usages = this.#choices.map((choice) => choice.usage);
    return usages.reduce((total, usage) => ({
      promptTokens: Math.max(total.promptTokens, usage.promptTokens),
      cachedTokens: Math.min(total.cachedTokens, usage.cachedTokens),
      completionTokens: total.completionTokens + usage.completionTokens,
      reasoningTokens: total.reasoningTokens + usage.reasoningTokens,
      estimated: total.estimated || usage.estimated,
    }));
  }

  /** A cluster reports the prompt's size only after the prefill. Disconnecting before that must not bypass limits. */
  #getUsageWithEstimatedPrompt(): Usage {
    const usage = this.#getUsage();
    if (usage.promptTokens > 0) return usage;
    const promptTokens = Math.max(...this.#choices.map((choice) => choice.estimatedInFlightPromptTokens));
    return promptTokens > 0 ? { ...usage, promptTokens, estimated: true } : usage;
  }

  #startMonitoring(): void {
    this.#options.sink.scheduleHeartbeat?.(MONITORING_DELAY_MS);
    const signal = this.#options.client?.signal;
    if (signal?.aborted) this.#cancel();
    else signal?.addEventListener("abort", () => this.#cancel());
    this.#timer = setInterval(() => this.#recordProgress(), PROGRESS_INTERVAL_MS);
  }

  #recordProgress(): void {
    const { context, prepared } = this.#options;
    const usage = this.#getUsage();
    context.accounting?.recordProgress(usage);
    if (prepared.params.stream) return;
    // The output is already in memory, so this cannot stop it. It uses up the share for the tenant's new requests.
    const bytes = (usage.completionTokens - this.#bufferedTokens) * BYTES_PER_BUFFERED_TOKEN;
    if (bytes <= 0) return;
    void context.memory.reserve(bytes, "allocated");
    this.#bufferedTokens = usage.completionTokens;
  }

  /** A returned promise pauses reading: for a slow client, or until the tenant's limits allow more tokens. */
  #flush(): Promise<void> | undefined {
    const backpressure = this.#options.sink.flush();
    const reservation = this.#options.context.accounting?.reservation;
    if (!reservation || reservation.hasTokenQuota(this.#getUsage())) return backpressure;
    return reservation
      .waitForTokenQuota(() => this.#isCancelled)
      .then((hasQuota) => {
        if (hasQuota || this.#isCancelled) return backpressure;
        for (const choice of this.#choices) choice.truncate();
        return undefined;
      });
  }

  #cancel(): void {
    this.#isCancelled = true;
    for (const choice of this.#choices) choice.cancel();
  }
}

function createClientLeftError(): GatewayError {
  return new GatewayError("client-left", "The client closed the connection.");
}
