import type { Event, ParsedDelta } from "../core/events.ts";
import type { Dialect } from "./dialect.ts";
import { EventSink, type ParseError } from "./event-sink.ts";
import type { SplitOptions, StartState } from "./options.ts";
import { Splitter } from "./splitter.ts";

/** With a response format, content that matches this is the answer, and a marker inside its strings is data. */
const JSON_START = /^\s*[{["]/;

/**
 * Parses chat deltas that the upstream's own parsers have already split. Their text goes through a `Splitter`, which
 * finds the markers and tool calls that the upstream missed. The upstream's tool calls pass the same filters.
 */
export class ChatDeltaParser {
  readonly #dialect: Dialect;
  readonly #options: SplitOptions;
  readonly #sink: EventSink;
  #splitter: Splitter;
  /**
   * Content deltas received while the model should be reasoning: either an answer with no reasoning, or reasoning from
   * an upstream without a reasoning parser. Buffered until `probe` finds the end of reasoning, or the turn ends.
   */
  #ambiguousContent: { text: string; isBlank: boolean; probe: Splitter } | undefined;
  #hasContent: boolean;

  constructor(dialect: Dialect, options: SplitOptions, emit: (event: Event) => void) {
    this.#dialect = dialect;
    this.#options = options;
    this.#sink = new EventSink(options, emit);
    this.#splitter = this.#createSplitter(options.start);
    this.#hasContent = options.start.channel === "content" && options.start.midText;
    if (this.#splitter.isReasoning)
      this.#ambiguousContent = {
        text: "",
        isBlank: true,
        probe: new Splitter(dialect, { ...options, stop: [] }, () => {}),
      };
  }

  get isReasoning(): boolean {
    return this.#splitter.isReasoning;
  }

  get hasBufferedText(): boolean {
    return Boolean(this.#ambiguousContent?.text) || this.#splitter.hasBufferedText || this.#sink.hasBufferedText;
  }

  get done(): boolean {
    return this.#sink.done;
  }

  get faults(): ReadonlySet<ParseError> {
    return new Set([...this.#sink.errors, ...this.#splitter.faults]);
  }

  /** Appends the text of a content delta. */
  push(text: string): void {
    if (text === "") return;
    if (!this.#ambiguousContent) {
      if (this.#splitter.isReasoning) this.#restartInContent();
      this.#splitter.push(text);
      return;
    }
    const isAnswer = this.#options.constrainedJson?.answer && this.#ambiguousContent.isBlank && JSON_START.test(text);
    this.#ambiguousContent.isBlank &&= text.trim() === "";
    this.#ambiguousContent.text += text;
    if (isAnswer) {
      this.#resolveAmbiguousContent("answer");
      return;
    }
    this.#ambiguousContent.probe.push(text);
    if (!this.#ambiguousContent.probe.isReasoning) this.#resolveAmbiguousContent("raw");
  }

  pushParsed(delta: ParsedDelta): void {
    if (delta.type === "reasoning") {
      this.#resolveAmbiguousContent("raw");
      if (this.#splitter.isReasoning || this.#options.start.channel === "reasoning") this.#splitter.push(delta.text);
      else this.#sink.writeText("reasoning", delta.text);
    } else if (delta.type === "call") {
      this.#resolveAmbiguousContent("answer");
      this.#restartInContent();
      this.#sink.startCall(delta.name);
    } else {
      this.#sink.writeArguments(delta.text);
    }
  }

  finish(reason: "stop" | "length"): void {
    this.#resolveAmbiguousContent(reason === "stop" ? "answer" : "raw");
    this.#splitter.finish(reason);
    this.#sink.finish(reason);
  }

  #resolveAmbiguousContent(interpretation: "raw" | "answer"): void {
    const text = this.#ambiguousContent?.text;
    this.#ambiguousContent = undefined;
    if (!text) return;
    if (interpretation === "answer") this.#restartInContent();
    this.#splitter.push(text);
  }

  #restartInContent(): void {
    this.#splitter.finish("stop");
    for (const error of this.#splitter.faults) this.#sink.errors.add(error);
    this.#splitter = this.#createSplitter({ channel: "content", midText: this.#hasContent });
  }

  /** Creates a splitter with no stop strings or call filters, because `#sink` applies them once. */
  #createSplitter(start: StartState): Splitter {
    const options: SplitOptions = {
      ...this.#options,
      start,
      blockedToolNames: new Set(),
      maxCalls: Infinity,
      stop: [],
    };
    return new Splitter(this.#dialect, options, (event) => {
      if (event.type === "content") this.#hasContent = true;
      if (event.type === "call") this.#sink.startCall(event.name);
      else if (event.type === "arguments") this.#sink.writeArguments(event.text);
      else if (event.type !== "finish") this.#sink.writeText(event.type, event.text);
    });
  }
}
