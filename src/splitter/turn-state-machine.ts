import { findTool } from "../core/tool-index.ts";
import type { StructureAction } from "./dialect.ts";
import type { EventSink } from "./event-sink.ts";
import type { SplitOptions } from "./options.ts";
import { TextChannelWriter } from "./text-channel-writer.ts";
import { getArgumentTypes } from "./tool-call-parser/argument-types.ts";
import { ArgumentsWriter } from "./tool-call-parser/arguments-writer.ts";

/** Tracks which channel, wrapper and tool call are open in an assistant turn, and applies each tag's action to them. */
export class TurnStateMachine {
  readonly #sink: EventSink;
  readonly #tools: SplitOptions["tools"];
  readonly #textWriter: TextChannelWriter;
  #hasSeenMarkup = false;
  #isInWrapper = false;
  #call: ArgumentsWriter | undefined;
  #hasStrayText = false;

  constructor(sink: EventSink, { start, tools }: SplitOptions, framingNewlines: boolean) {
    this.#sink = sink;
    this.#tools = tools;
    this.#textWriter = new TextChannelWriter(sink, start, framingNewlines);
  }

  get isReasoning(): boolean {
    return this.#textWriter.channel === "reasoning";
  }

  get hasBufferedText(): boolean {
    return this.#textWriter.hasBufferedText || (this.#call?.hasBufferedText ?? false);
  }

  /** The arguments of the open call. */
  get call(): ArgumentsWriter | undefined {
    return this.#call;
  }

  get isInWrapper(): boolean {
    return this.#isInWrapper;
  }

  /** True if the output so far is only framing. */
  get isAtStart(): boolean {
    return !this.#hasSeenMarkup && this.#textWriter.isAtStart;
  }

  /** True if a call is open and only whitespace has followed its opening tag. */
  get isAtStartOfCall(): boolean {
    return this.#call?.isEmpty === true && !this.#hasStrayText;
  }

  write(text: string): void {
    if (!this.#call && !this.#isInWrapper) this.#textWriter.write(text);
    else if (text.trim() !== "") {
      this.#hasStrayText = true;
      this.#sink.errors.add("stray-text");
    }
  }

  apply(action: StructureAction, name = ""): void {
    if (action === "ignore") return;
    if (!this.#tryApply(action, name)) this.#sink.errors.add("stray-markup");
    this.#textWriter.dropFramingNewlines();
    this.#hasSeenMarkup = true;
  }

  /** `isComplete` is true if the model stopped by itself and omitted at most closing tags. */
  end(isComplete: boolean): void {
    if (isComplete) this.#exitCalls();
    else this.#call?.truncate();
    this.#textWriter.flush();
  }

  /** Returns false if `action` is invalid in the current state. */
  #tryApply(action: StructureAction, name: string): boolean {
    switch (action) {
      case "open-reasoning":
        if (!this.isAtStart) return false;
        this.#textWriter.enterChannel("reasoning");
        return true;
      case "close-reasoning":
        // A wrapper tag quoted in reasoning must not cause the answer to be dropped as text inside a wrapper.
        if (!this.#call) this.#isInWrapper = false;
        if (!this.isReasoning) return false;
        this.#textWriter.enterChannel("content");
        return true;
      case "close-wrapper":
      case "content":
        return this.#resumeContent(action);
      case "reasoning":
        this.#exitCalls();
        this.#textWriter.enterChannel("reasoning");
        return true;
      case "open-wrapper":
      case "open-json-call":
        this.#enterCalls();
        this.#isInWrapper = true;
        return true;
      case "open-call":
      case "message-call":
      case "empty-call":
        this.#openCall(name);
        return action !== "empty-call" || this.#closeCall();
      case "close-call":
        return this.#closeCall();
      default:
        return false;
    }
  }

  #resumeContent(action: "close-wrapper" | "content"): boolean {
    if (action === "close-wrapper" && !this.#isInWrapper && !this.#call) return false;
    if (this.isReasoning) this.#sink.errors.add("unclosed-reasoning");
    this.#isInWrapper = false;
    this.#exitCalls();
    this.#textWriter.enterChannel("content");
    return true;
  }

  #enterCalls(): void {
    if (this.isReasoning) this.#sink.errors.add("unclosed-reasoning");
    if (this.#closeCall()) this.#sink.errors.add("unclosed-call");
    this.#textWriter.startToolCalls();
  }

  #exitCalls(): void {
    if (this.#closeCall()) this.#sink.errors.add("unclosed-call");
    if (this.#isInWrapper) this.#sink.errors.add("unclosed-wrapper");
  }

  #openCall(name: string): void {
    this.#enterCalls();
    if (!this.#isInWrapper) this.#sink.errors.add("missing-wrapper");
    this.#sink.startCall(name);
    this.#call = new ArgumentsWriter(this.#sink, findTool(this.#tools, name), getArgumentTypes(this.#tools));
    this.#hasStrayText = false;
  }

  /** Returns whether a call was open. */
  #closeCall(): boolean {
    const call = this.#call;
    call?.close();
    this.#call = undefined;
    return call !== undefined;
  }
}
