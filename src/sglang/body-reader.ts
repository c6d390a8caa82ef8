/** Most reads return one small frame, and 1,000 streams may be open, so a buffer grows only after a read fills it. */
const MIN_BUFFER_BYTES = 2048;
const MAX_BUFFER_BYTES = 65_536;

/** No model generates `BACKLOG_READS` frames within `BACKLOG_MS`, so that rate means that frames are queued. */
const BACKLOG_READS = 16;
const BACKLOG_MS = 4;
/** During a backlog, a read first waits until the runtime has buffered this many bytes, or for this long. */
const READ_AHEAD_BYTES = 32_768;
const READ_AHEAD_MS = 2;

/**
 * Reads a response body in as few runtime calls as possible, since a call costs ten times as much as parsing its frame.
 */
export class BodyReader {
  readonly #body: ReadableStream;
  #reader: ReadableStreamBYOBReader;
  #buffer = new ArrayBuffer(MIN_BUFFER_BYTES);
  #smallReadCount = 0;
  #lastBacklogCheckAt = 0;
  #readAhead: ReadAhead | undefined;
  #hasBacklog = false;

  constructor(body: ReadableStream) {
    this.#body = body;
    this.#reader = body.getReader({ mode: "byob" });
  }

  /** Returns the next bytes, which are valid until the next read, or undefined at the end of the body. */
  async read(): Promise<Uint8Array | undefined> {
    const pulled = this.#readAhead?.pull();
    if (this.#hasBacklog) await Promise.race([pulled, scheduler.wait(READ_AHEAD_MS)]);
    const { value } = await this.#reader.read(new Uint8Array(this.#buffer));
    if (!value?.length) return undefined;
    const isFull = value.length === value.buffer.byteLength;
    const mayGrow = isFull && value.length < MAX_BUFFER_BYTES && !this.#readAhead;
    this.#buffer = mayGrow ? new ArrayBuffer(value.length * 2) : (value.buffer as ArrayBuffer);
    this.#hasBacklog = this.#readAhead !== undefined && value.length >= MIN_BUFFER_BYTES;
    if (value.length < MIN_BUFFER_BYTES && ++this.#smallReadCount % BACKLOG_READS === 0) this.#checkForBacklog();
    return value;
  }

  /** Reads the few bytes after the last frame, so that the connection can be reused. Cancels a body that has more. */
  async drain(): Promise<void> {
    const { value } = await this.#reader.readAtLeast(MIN_BUFFER_BYTES, new Uint8Array(this.#buffer));
    if (value && value.length >= MIN_BUFFER_BYTES) this.cancel();
  }

  cancel(): void {
    this.#reader.cancel().catch(() => {});
    this.#readAhead?.cancel();
  }

  #checkForBacklog(): void {
    const now = Date.now();
    this.#hasBacklog = now - this.#lastBacklogCheckAt < BACKLOG_MS;
    this.#lastBacklogCheckAt = now;
    if (!this.#hasBacklog || this.#readAhead) return;
    this.#reader.releaseLock();
    const [mainBranch, readAheadBranch] = this.#body.tee();
    this.#reader = mainBranch.getReader({ mode: "byob" });
    this.#readAhead = new ReadAhead(readAheadBranch);
    this.#buffer = new ArrayBuffer(READ_AHEAD_BYTES);
  }
}

/**
 * workerd returns one HTTP chunk per read, and `readAtLeast` would delay tokens until enough bytes arrive. But one
 * branch of a tee returns everything that the other branch has pulled. So this class consumes the other branch inside
 * the runtime, and discards its bytes.
 */
class ReadAhead {
  readonly #reader: ReadableStreamBYOBReader;
  #pull: Promise<void> | undefined;

  constructor(branch: ReadableStream) {
    this.#reader = branch.pipeThrough(new IdentityTransformStream()).getReader({ mode: "byob" });
  }

  /** Reads ahead by at most `READ_AHEAD_BYTES`, which preserves backpressure. An error surfaces on the other branch. */
  pull(): Promise<void> {
    this.#pull ??= this.#reader.readAtLeast(READ_AHEAD_BYTES, new Uint8Array(READ_AHEAD_BYTES)).then(
      () => {
        this.#pull = undefined;
      },
      () => {},
    );
    return this.#pull;
  }

  cancel(): void {
    this.#reader.cancel().catch(() => {});
  }
}
