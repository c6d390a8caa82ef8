import type { Event, FinishReason, TextEvent, Usage } from "../../core/events.ts";
import { ChoicesEncoder, type ChoicesOptions } from "../choices-encoder.ts";
import { countCodePoints, LogprobsEncoder } from "./logprobs.ts";

interface ChoiceState {
  /** Undefined unless the request sets `logprobs`. */
  logprobsEncoder: LogprobsEncoder | undefined;
  finish?: FinishReason;
}

export class CompletionEncoder extends ChoicesEncoder {
  /** The `text_offset` of the first output token. Undefined unless the request sets `logprobs`. */
  readonly #firstOffset: number | undefined;
  readonly #choices: ChoiceState[] = [];

  constructor(options: ChoicesOptions, prompt: string) {
    super(options, "cmpl-", "text_completion");
    this.#firstOffset = options.logprobs ? countCodePoints(prompt) : undefined;
  }

  encodeEvents(index: number, events: Event[]): string {
    const delta = this.#foldChoice(index, events);
    // `finish_reason` is deferred to `end`, so that a response never looks complete if another choice then fails.
    return delta.text === "" ? "" : this.encodeChunk(JSON.stringify({ ...delta, finish_reason: null }));
  }

  encodeStreamEnd(usage: Usage): string {
    const finishChoices = this.#choices.map((_, index) => JSON.stringify(this.#foldChoice(index, [])));
    return this.encodeFinalChunks(finishChoices, usage);
  }

  encodeNonStreaming(choices: Event[][], usage: Usage): string {
    const folded = choices.map((events, index) => this.#foldChoice(index, events));
    return this.encodeBody("text_completion", folded, usage);
  }

  #foldChoice(index: number, events: Event[]): { text: string; [member: string]: unknown } {
    this.#choices[index] ??= {
      logprobsEncoder: this.#firstOffset === undefined ? undefined : new LogprobsEncoder(this.#firstOffset),
    };
    const choice = this.#choices[index];
    const contentEvents = events.filter((event): event is TextEvent => event.type === "content");
    const last = events.at(-1);
    if (last?.type === "finish") choice.finish = last.reason;
    const text = contentEvents.map((event) => event.text).join("");
    return {
      index,
      text,
      logprobs: choice.logprobsEncoder?.encodeNext(contentEvents) ?? null,
      finish_reason: choice.finish,
    };
  }
}
