import type { Buffer } from "node:buffer";
import type { Api, ResponseEncoder } from "../../core/api.ts";
import { ReasoningCipher } from "../../core/reasoning-cipher.ts";
import { BYTES_PER_BODY_BYTE, BYTES_PER_JSON_VALUE } from "../memory/estimates.ts";
import { clearLastRegexMatch, type Evictable, type Memory, tryReserve } from "../memory/memory.ts";
import type { AuthContext } from "./auth.ts";
import { ConversationHandle } from "./conversation-handle.ts";
import { decodeBodyText, parseBodyText, readBody } from "./read-body.ts";
import { VALUES_PER_DECRYPTION, ValueCounter } from "./value-counter.ts";

/** A chunked body reserves this far ahead, so that most need one reservation and none waits half read. */
const READ_AHEAD_BYTES = 512 * 1024;
const MIN_READ_AHEAD_BODY_BYTES = 64 * 1024;

/** Reads and decodes a request's body. It keeps the bytes, evictably, in case a fallback needs to decode them again. */
export class RequestReader implements Evictable {
  readonly conversation = new ConversationHandle();
  readonly isEvictable = true;
  readonly #api: Api;
  readonly #auth: AuthContext;
  readonly #memory: Memory;
  #body: Buffer | undefined;
  #receivedBytes = 0;
  #reservedBytes = 0;

  constructor(api: Api, auth: AuthContext, memory: Memory) {
    this.#api = api;
    this.#auth = auth;
    this.#memory = memory;
  }

  get bytes(): number {
    return this.#body?.length ?? 0;
  }

  evict(): void {
    this.#body = undefined;
  }

  /** Fills `conversation`, and returns the encoder for the response. */
  async readRequestBody(request: Request): Promise<ResponseEncoder> {
    await this.#receiveBody(request);
    await this.#memory.reserve(Math.max(0, this.bytes * BYTES_PER_BODY_BYTE - this.#reservedBytes), "deferrable");
    const text = this.#getText();
    // After `#getText`, since `retain` evicts the bytes at once if memory is short.
    this.#memory.retain(this);
    return this.#decodeText(text);
  }

  /** Fills `conversation` again. Returns false if the body was evicted, or there is no memory to decode it. */
  redecodeBody(): boolean {
    if (!this.#body) return false;
    const text = this.#getText();
    this.evict();
    if (!tryReserve(this.#memory, this.#receivedBytes * BYTES_PER_BODY_BYTE, "recovery")) return false;
    this.#decodeText(text);
    return true;
  }

  /** A separate function, so that the caller's frame holds no reference to the bytes. */
  async #receiveBody(request: Request): Promise<void> {
    this.#body = await readBody(request, this.#auth.config.snapshot.maxBodyBytes, (bytes) => this.#reserveChunk(bytes));
  }

  #reserveChunk(chunkBytes: number): Promise<void> | undefined {
    const isFirstChunk = this.#receivedBytes === 0;
    this.#receivedBytes += chunkBytes;
    const missingBytes = this.#receivedBytes - this.#reservedBytes;
    if (missingBytes <= 0) return undefined;
    const readsAhead = !isFirstChunk && this.#receivedBytes > MIN_READ_AHEAD_BODY_BYTES;
    const bytes = readsAhead ? Math.max(missingBytes, READ_AHEAD_BYTES) : missingBytes;
    this.#reservedBytes += bytes;
    return this.#memory.reserve(bytes, "upload");
  }

  #getText(): string {
    return decodeBodyText(this.#body as Buffer);
  }

  #decodeText(text: string): ResponseEncoder {
    const { key, config } = this.#auth;
    const reserveValues = (count: number): void => void this.#memory.reserve(count * BYTES_PER_JSON_VALUE, "immediate");
    const counter = new ValueCounter(text.length, reserveValues);
    const onDecrypt = (): void => counter.addWork(VALUES_PER_DECRYPTION);
    const cipher = new ReasoningCipher(config.snapshot.sealKey, key.tenant.id, onDecrypt);
    const json = parseBodyText(text, counter.addValues);
    counter.checkMessageCount(json);
    const { conversation, encoder } = this.#api.decode(json, cipher);
    clearLastRegexMatch();
    counter.addArguments(conversation.messages);
    this.conversation.set(conversation);
    return encoder;
  }
}
