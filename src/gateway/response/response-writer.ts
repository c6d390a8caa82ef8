import type { ResponseEncoder } from "../../core/api.ts";
import type { GatewayError } from "../../core/errors.ts";
import type { Event, Usage } from "../../core/events.ts";
import type { OutputSink } from "../generation/output-sink.ts";
import { ResponseStream, type SendResponse } from "./response-stream.ts";

/** A write costs far more than an event, so events that come this close together share one. */
const WRITE_WINDOW_MS = 2;

/** Encodes the events of a response's choices for the client: as they come, or all at the end. */
export class ResponseWriter implements OutputSink {
  /** Called whenever events are sent. After the first call the response cannot move to another version. */
  onOutput: (() => void) | undefined;
  readonly #encoder: ResponseEncoder;
  readonly #isStreaming: boolean;
  readonly #stream: ResponseStream;
  readonly #sentChoices = new Set<number>();
  /** By choice index. */
  #pendingEvents: Event[][] = [];
  #lastWriteAt = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(encoder: ResponseEncoder, isStreaming: boolean, sendResponse: SendResponse) {
    this.#encoder = encoder;
    this.#isStreaming = isStreaming;
    this.#stream = new ResponseStream(sendResponse, () => (isStreaming ? encoder.encodeHeartbeat() : "\n"));
  }

  get hasSentOutput(): boolean {
    return this.#sentChoices.size > 0;
  }

  hasSentChoice(choiceIndex: number): boolean {
    return this.#sentChoices.has(choiceIndex);
  }

  open(onDisconnect: () => void): void {
    this.#stream.open(onDisconnect);
  }

  scheduleHeartbeat(elapsedMs: number): void {
    this.#stream.scheduleHeartbeat(elapsedMs);
  }

  addEvent(choiceIndex: number, event: Event): void {
    this.#pendingEvents[choiceIndex] ??= [];
    const events = this.#pendingEvents[choiceIndex];
    const last = events.at(-1);
    if (last?.type === event.type && "text" in last && "text" in event && !("logprobs" in event))
      last.text += event.text;
    else events.push(event);
  }

  /** Without `choiceIndex`, for all choices. */
  discardPendingEvents(choiceIndex?: number): void {
    if (choiceIndex === undefined) this.#pendingEvents = [];
    else this.#pendingEvents[choiceIndex] = [];
  }

  /** Writes now, or as soon as the write window allows. */
  flush(): Promise<void> | undefined {
    if (!this.#isStreaming) return undefined;
    if (this.#timer === undefined) {
      if (Date.now() - this.#lastWriteAt >= WRITE_WINDOW_MS) this.#writePendingEvents();
      else this.#timer = setTimeout(() => this.#writePendingEvents(), WRITE_WINDOW_MS);
    }
    return this.#stream.backpressure;
  }

  end(usage: Usage): void {
    const encoder = this.#encoder;
    if (this.#isStreaming) this.#stream.end(this.#encodePendingEvents() + encoder.encodeStreamEnd(usage));
    else this.#stream.end(encoder.encodeNonStreaming(this.#pendingEvents, usage));
  }

  /** `errorBody` is for an unstreamed response whose status a heartbeat has already committed. */
  fail(error: GatewayError, errorBody: string): void {
    if (this.#isStreaming) this.#stream.fail(this.#encodePendingEvents() + this.#encoder.encodeStreamError(error));
    else this.#stream.abort(error, errorBody);
  }

  #writePendingEvents(): void {
    const text = this.#encodePendingEvents();
    if (text === "") return;
    this.#lastWriteAt = Date.now();
    this.onOutput?.();
    void this.#stream.write(text);
  }

  #encodePendingEvents(): string {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#timer = undefined;
    let text = "";
    this.#pendingEvents.forEach((events, choiceIndex) => {
      if (events.length === 0) return;
      text += this.#encoder.encodeEvents(choiceIndex, events);
      this.#pendingEvents[choiceIndex] = [];
      this.#sentChoices.add(choiceIndex);
    });
    return text;
  }
}
