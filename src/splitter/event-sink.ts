import type { Channel, Event } from "../core/events.ts";
import { generateId } from "../core/ids.ts";
import { AhoCorasick, createPatterns } from "./aho-corasick.ts";
import type { SplitOptions } from "./options.ts";
import { type ScanHandler, Scanner } from "./scanner.ts";

/**
 * A kind of malformed output that was dropped or repaired. These values appear in logs and in the library's `faults`.
 */
export type ParseError =
  | "stray-markup"
  | "stray-text"
  | "unclosed-tag"
  | "unclosed-reasoning"
  | "unclosed-wrapper"
  | "unclosed-call"
  | "unclosed-value"
  | "missing-wrapper"
  | "missing-name"
  | "missing-type"
  | "invalid-value"
  | "unwanted-call"
  | "cut-call";

const EMPTY_MATCHER = new AhoCorasick<string>([]);
/** Keyed by a request's `stop` array, so that its choices share one automaton. */
const stopMatchers = new WeakMap<string[], AhoCorasick<string>>();

/** Emits all of the splitter's events. Applies the request's stop strings and tool call filters. */
export class EventSink {
  /** Every parser component records here what it dropped or repaired. */
  readonly errors = new Set<ParseError>();
  readonly #options: SplitOptions;
  readonly #emit: (event: Event) => void;
  readonly #stopScanner: Scanner<string> | undefined;
  #callCount = 0;
  #isCallEmitted = false;
  #isDone = false;

  constructor(options: SplitOptions, emit: (event: Event) => void) {
    this.#options = options;
    this.#emit = emit;
    // A stop string with a lone surrogate could only match by splitting a surrogate pair.
    const stopStrings = options.stop.filter((stop) => stop !== "" && stop.isWellFormed());
    this.#stopScanner = stopStrings.length > 0 ? new Scanner(this.#createStopHandler(stopStrings)) : undefined;
  }

  get done(): boolean {
    return this.#isDone;
  }

  get hasBufferedText(): boolean {
    return this.#stopScanner?.hasBufferedText ?? false;
  }

  writeText(channel: Channel, text: string): void {
    if (this.#stopScanner && channel === "content") this.#stopScanner.push(text);
    else this.#emitText(channel, text);
  }

  startCall(name: string): void {
    const { tools, blockedToolNames, maxCalls } = this.#options;
    const isNamed = name.trim() !== "";
    if (!isNamed) this.errors.add("missing-name");
    this.#isCallEmitted = isNamed && tools.length > 0 && !blockedToolNames.has(name) && this.#callCount < maxCalls;
    if (isNamed && !this.#isCallEmitted) this.errors.add("unwanted-call");
    if (!this.#isCallEmitted) return;
    this.#flushContent();
    if (this.#isDone) return;
    this.#callCount++;
    this.#emit({ type: "call", id: generateId("call_"), name });
  }

  writeArguments(text: string): void {
    if (this.#isCallEmitted) this.#emitText("arguments", text);
  }

  finish(reason: "stop" | "length"): void {
    this.#flushContent();
    this.#emitFinish(reason, {});
  }

  #createStopHandler(stopStrings: string[]): ScanHandler<string> {
    const matcher =
      stopMatchers.get(this.#options.stop) ??
      new AhoCorasick(stopStrings.flatMap((stop) => createPatterns([stop], stop)));
    stopMatchers.set(this.#options.stop, matcher);
    const handler = {
      matcher,
      onText: (text: string): void => this.#emitText("content", text),
      onMatch: (stopString: string): boolean => {
        handler.matcher = EMPTY_MATCHER;
        this.#emitFinish("stop", { stopString });
        return true;
      },
    };
    return handler;
  }

  #flushContent(): void {
    if (this.#stopScanner) this.#emitText("content", this.#stopScanner.flush());
  }

  #emitText(type: Channel | "arguments", text: string): void {
    if (text !== "" && !this.#isDone) this.#emit({ type, text });
  }

  #emitFinish(reason: "stop" | "length", match: { stopString?: string }): void {
    if (this.#isDone) return;
    this.#isDone = true;
    this.#emit({ type: "finish", reason: reason === "stop" && this.#callCount > 0 ? "tool_calls" : reason, ...match });
  }
}
