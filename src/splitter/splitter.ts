import type { Event } from "../core/events.ts";
import type { Dialect } from "./dialect.ts";
import type { TokenKind } from "./dialect-matchers.ts";
import { EventSink, type ParseError } from "./event-sink.ts";
import type { SplitOptions } from "./options.ts";
import { Scanner } from "./scanner.ts";
import { TagParser } from "./tool-call-parser/tag-parser.ts";
import { TurnStateMachine } from "./turn-state-machine.ts";

const NO_ERRORS: ParseError[] = [];

/**
 * Parses a model's raw output into reasoning, content and tool call events, in one pass and independently of chunking.
 *
 *   Scanner → TagParser → TurnStateMachine → TextChannelWriter, ArgumentsWriter → EventSink
 */
export class Splitter {
  readonly #ignoredErrors: ParseError[];
  readonly #sink: EventSink;
  readonly #turn: TurnStateMachine;
  readonly #tagParser: TagParser;
  readonly #scanner: Scanner<TokenKind>;
  /** The high surrogate that ended the last push, buffered until its low surrogate arrives. */
  #highSurrogate = "";

  constructor(dialect: Dialect, options: SplitOptions, emit: (event: Event) => void) {
    this.#ignoredErrors = dialect.ignoredErrors ?? NO_ERRORS;
    this.#sink = new EventSink(options, emit);
    this.#turn = new TurnStateMachine(this.#sink, options, dialect.framingNewlines);
    this.#tagParser = new TagParser(dialect, options, this.#turn, this.#sink);
    this.#scanner = new Scanner(this.#tagParser);
  }

  /** True while the model is in the reasoning channel. */
  get isReasoning(): boolean {
    return this.#turn.isReasoning;
  }

  /** True if some pushed text has been neither emitted nor dropped. */
  get hasBufferedText(): boolean {
    if (this.done) return false;
    const isScanning = this.#highSurrogate !== "" || this.#scanner.hasBufferedText || this.#tagParser.hasBufferedText;
    return isScanning || this.#turn.hasBufferedText || this.#sink.hasBufferedText;
  }

  /** `finish` was emitted, perhaps early because a stop string matched. Further input is ignored. */
  get done(): boolean {
    return this.#sink.done;
  }

  get faults(): ReadonlySet<ParseError> {
    const { errors } = this.#sink;
    for (const error of this.#ignoredErrors) errors.delete(error);
    return errors;
  }

  push(text: string): void {
    if (this.done || text === "") return;
    const input = this.#highSurrogate + text;
    const endsMidCharacter = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
    this.#highSurrogate = endsMidCharacter ? text.slice(-1) : "";
    this.#scanner.push(endsMidCharacter ? input.slice(0, -1) : input);
  }

  finish(reason: "stop" | "length"): void {
    if (this.done) return;
    this.#scanner.push(this.#highSurrogate);
    this.#tagParser.end(this.#scanner.flush(), reason);
    this.#sink.finish(reason);
  }
}
