import type { Channel } from "../core/events.ts";
import type { EventSink } from "./event-sink.ts";
import type { StartState } from "./options.ts";

const NEWLINE = 10;

/** Writes reasoning and content. Buffers whitespace until the next input shows whether it is text or framing. */
export class TextChannelWriter {
  readonly #sink: EventSink;
  readonly #hasFraming: boolean;
  #channel: Channel;
  /** The channel has no text yet. */
  #isEmpty: boolean;
  /** The content since the last tag is only whitespace, which is dropped if it is adjacent to a tool call. */
  #isBlank: boolean;
  #followsCall = false;
  /** Buffered output: that whitespace, followed by `#pendingNewlineCount` newlines that may be framing. */
  #pendingWhitespace = "";
  #pendingNewlineCount = 0;

  constructor(sink: EventSink, { channel, midText }: StartState, hasFraming: boolean) {
    this.#sink = sink;
    this.#hasFraming = hasFraming;
    this.#channel = channel;
    this.#isEmpty = !midText;
    this.#isBlank = !midText && channel === "content";
  }

  get channel(): Channel {
    return this.#channel;
  }

  /** True if only framing has been written to the current channel. */
  get isAtStart(): boolean {
    return this.#isEmpty && this.#pendingWhitespace === "";
  }

  get hasBufferedText(): boolean {
    return this.#pendingWhitespace !== "" || this.#pendingNewlineCount > 0;
  }

  write(text: string): void {
    let end = text.length;
    while (this.#hasFraming && end > 0 && text.charCodeAt(end - 1) === NEWLINE) end--;
    if (end > 0) this.#append(end < text.length ? text.slice(0, end) : text);
    if (!this.isAtStart) this.#pendingNewlineCount += text.length - end;
  }

  dropFramingNewlines(): void {
    this.#pendingNewlineCount = 0;
  }

  /** Starts a new text segment in `channel`, which may be the current one. */
  enterChannel(channel: Channel): void {
    if (channel === "reasoning" && this.#pendingWhitespace !== "") {
      this.flush();
      this.#pendingWhitespace = "";
    }
    if (channel !== this.#channel) this.#isEmpty = true;
    this.#channel = channel;
    this.#isBlank = channel === "content";
    this.#pendingNewlineCount = 0;
  }

  /** Drops the whitespace-only segments before and after the tool calls that start here. */
  startToolCalls(): void {
    this.enterChannel("content");
    this.#pendingWhitespace = "";
    this.#followsCall = true;
  }

  flush(): void {
    if (!this.#followsCall)
      this.#sink.writeText(this.#channel, this.#pendingWhitespace + "\n".repeat(this.#pendingNewlineCount));
  }

  #append(text: string): void {
    if (this.#pendingNewlineCount > 0) text = "\n".repeat(this.#pendingNewlineCount) + text;
    else if (this.#hasFraming && this.isAtStart) text = text.replace(/^\n+/, "");
    this.#pendingNewlineCount = 0;
    if (this.#isBlank && text.trim() === "") {
      this.#pendingWhitespace += text;
      return;
    }
    this.#sink.writeText(this.#channel, this.#pendingWhitespace + text);
    this.#pendingWhitespace = "";
    this.#isEmpty = this.#isBlank = this.#followsCall = false;
  }
}
