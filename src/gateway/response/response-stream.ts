import { IdleTimer } from "../../runtime/idle-timer.ts";
import { INTERVALS } from "../../runtime/intervals.ts";

const HIGH_WATER_MARK_BYTES = 65_536;
/** A client that reads nothing for this long is disconnected, so that it cannot keep its concurrency slot. */
const READ_TIMEOUT_MS = 120_000;

/** Sends the status 200 and the headers, with this body. */
export type SendResponse = (body: string | ReadableStream) => void;

const utf8 = new TextEncoder();

/**
 * A response's body. Its status is deferred until the first write, so that an early failure is still an HTTP error.
 * It sends heartbeats, because clients time out on silence and only a write reveals one that has disconnected.
 */
export class ResponseStream {
  readonly #sendResponse: SendResponse;
  readonly #getHeartbeat: () => string;
  readonly #heartbeatTimer = new IdleTimer(() => this.#sendHeartbeat());
  #onDisconnect: (() => void) | undefined;
  #writer: WritableStreamDefaultWriter | undefined;
  #drained: PromiseWithResolvers<void> | undefined;
  #unreadBytes = 0;
  #unreadHeartbeatCount = 0;
  #isHeartbeatScheduled = false;
  #isDisconnected = false;

  constructor(sendResponse: SendResponse, getHeartbeat: () => string) {
    this.#sendResponse = sendResponse;
    this.#getHeartbeat = getHeartbeat;
  }

  /** Defined while the client lags. Resolves when it has caught up or disconnected. */
  get backpressure(): Promise<void> | undefined {
    if (this.#unreadBytes > HIGH_WATER_MARK_BYTES && !this.#isDisconnected) this.#drained ??= Promise.withResolvers();
    return this.#drained?.promise;
  }

  /** A later call replaces `onDisconnect`. */
  open(onDisconnect: () => void): void {
    this.#onDisconnect = onDisconnect;
    if (this.#isDisconnected) onDisconnect();
  }

  /** Schedules the first heartbeat, unless that was done before. Each write schedules the next. */
  scheduleHeartbeat(elapsedMs: number): void {
    if (!this.#isHeartbeatScheduled && !this.#writer) this.#heartbeatTimer.restart(INTERVALS.heartbeatMs - elapsedMs);
    this.#isHeartbeatScheduled = true;
  }

  /** Resolves once the client has read `text`, or has disconnected. */
  write(text: string): Promise<void> {
    if (!this.#writer) {
      const { readable, writable } = new IdentityTransformStream();
      this.#writer = writable.getWriter();
      this.#sendResponse(readable);
    }
    const bytes = utf8.encode(text);
    const { length } = bytes;
    this.#unreadBytes += length;
    this.#heartbeatTimer.restart(INTERVALS.heartbeatMs);
    return this.#writer.write(bytes).then(() => {
      this.#unreadBytes -= length;
      this.#unreadHeartbeatCount = 0;
      if (this.#unreadBytes === 0) this.#releaseBackpressure();
    }, this.#disconnect);
  }

  end(text: string): void {
    if (this.#writer) {
      void this.write(text);
      this.#writer.close().catch(this.#disconnect);
    } else this.#sendResponse(text);
    this.#heartbeatTimer.stop();
  }

  /** Ends the body with `errorEvent`. Before the first write it sends nothing, and the caller sends an HTTP error. */
  fail(errorEvent: string): void {
    if (this.#writer) this.end(errorEvent);
    this.#heartbeatTimer.stop();
  }

  /** Like `fail`, for a body that has no error event. The connection is cut, so that no client sees a success. */
  abort(error: Error, errorBody: string): void {
    const writer = this.#writer;
    if (writer) {
      void this.write(errorBody);
      // An abort discards the write in progress. The runtime takes this one only once it has sent the one before.
      this.write("\n")
        .then(() => writer.abort(error))
        .catch(this.#disconnect);
    }
    this.#heartbeatTimer.stop();
  }

  #releaseBackpressure(): void {
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  readonly #disconnect = (): void => {
    this.#isDisconnected = true;
    this.#onDisconnect?.();
    this.#releaseBackpressure();
  };

  #sendHeartbeat(): void {
    if (++this.#unreadHeartbeatCount * INTERVALS.heartbeatMs > READ_TIMEOUT_MS) this.#disconnect();
    else void this.write(this.#getHeartbeat());
  }
}
