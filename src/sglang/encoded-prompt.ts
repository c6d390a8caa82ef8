import { createHash, randomUUID } from "node:crypto";
import type { Cluster } from "./cluster.ts";
import type { ClusterCapabilities } from "./discovery.ts";
import { buildJsonBody, decodeJson, encodeJson } from "./json-body.ts";
import { fetchTokens } from "./tokenize.ts";

/** U+2060 is invisible, and does not occur in any special token. */
export const WORD_JOINER = "\u2060";

export const CHARACTERS_PER_TOKEN = 4;
/** Memory per token of a segmented prompt: its text at two bytes per character, plus its id. */
const SEGMENTED_BYTES_PER_TOKEN = 2 * CHARACTERS_PER_TOKEN + 6;

/** A raw prompt as a JSON value in UTF-8: either its text or its ids. */
interface RawPrompt {
  text?: Uint8Array;
  ids?: Uint8Array;
  hasWordJoiners: boolean;
}

/** The members of a chat request that describe the conversation, each a JSON value in UTF-8. */
export interface ChatConversation {
  members: Record<string, Uint8Array>;
  /**
   * What the upstream's grammar must enforce: a forced call, optional calls with a response format, or a strict schema.
   */
  toolConstraint?: "forced" | "with-format" | "strict";
  hasWordJoiners: boolean;
}

/** A prompt to send to clusters. An unsegmented one is stored only as UTF-8 bytes, half the size of its string. */
export class EncodedPrompt {
  /** A JSON array of data URLs, if there are any. */
  images: Uint8Array | undefined;
  /** Set only if a cluster may use the chat transport. */
  conversation: ChatConversation | undefined;
  readonly estimatedTokens: number;
  /** True if it has several segments, which a cluster must tokenize separately. */
  readonly isSegmented: boolean;
  /** A string is encoded on first use, when the source conversation has been released, to limit peak memory. */
  #content: string | RawPrompt | string[] | undefined;
  #bytes: number | undefined;
  /** By cluster id, so that choices and retries share one tokenize call. */
  #tokenized: Map<string, Promise<RawPrompt>> | undefined;
  #digest: string | undefined;

  /** `segments` are split inside each special-token literal in the client's text. */
  constructor(segments: string[], images: string[], conversation?: ChatConversation) {
    // A lone surrogate, as left by a client that truncates text, would crash the cluster's tokenizer.
    const wellFormed = segments.map((segment) => segment.toWellFormed());
    this.isSegmented = wellFormed.length > 1;
    this.#content = this.isSegmented ? wellFormed : (wellFormed[0] ?? "");
    this.images = images.length > 0 ? encodeJson(images) : undefined;
    this.conversation = conversation;
    this.estimatedTokens = Math.ceil(wellFormed.reduce((sum, text) => sum + text.length, 0) / CHARACTERS_PER_TOKEN);
  }

  /** Its estimated memory use. */
  get bytes(): number {
    this.#bytes ??= this.#estimateBytes();
    return this.#bytes;
  }

  get isEvicted(): boolean {
    return this.#content === undefined;
  }

  /** Frees its memory. After that it cannot be sent or continued. */
  evict(): void {
    this.#content = this.images = this.conversation = this.#tokenized = undefined;
    this.#bytes = 0;
  }

  /** Equal for equal prompts, unless evicted. It hashes the entire prompt, so avoid it on the hot path. */
  get digest(): string {
    if (this.isEvicted) return this.#digest ?? randomUUID();
    this.#digest ??= createHash("sha256")
      .update(this.encodeAsText().text ?? "")
      .update(this.images ?? "")
      .digest("base64");
    return this.#digest;
  }

  /**
   * Returns a new prompt with the given segments appended. The first is concatenated to this prompt's last segment,
   * unless a match of `specialTokenPattern` would span the boundary.
   */
  appendSegments([first = "", ...rest]: string[], specialTokenPattern?: RegExp): EncodedPrompt {
    const source = this.#encodedContent;
    const segments = Array.isArray(source) ? source : [decodeJson<string>(source.text as Uint8Array)];
    const last = segments.at(-1) ?? "";
    const boundarySegments =
      specialTokenPattern && hasMatchAcrossBoundary(specialTokenPattern, last, first) ? [last, first] : [last + first];
    const extended = new EncodedPrompt([...segments.slice(0, -1), ...boundarySegments, ...rest], []);
    extended.images = this.images;
    return extended;
  }

  encodeForCluster(cluster: Cluster, capabilities: ClusterCapabilities): RawPrompt | Promise<RawPrompt> {
    const segments = this.#encodedContent;
    if (!Array.isArray(segments)) return segments;
    this.#tokenized ??= new Map();
    const prompt =
      this.#tokenized.get(cluster.id) ??
      this.#tokenize(cluster, capabilities, cluster.timeouts.firstTokenSeconds).then(
        (ids) => (ids ? { ids: encodeJson(ids.flat()), hasWordJoiners: false } : this.encodeAsText()),
        (error: unknown) => {
          // A retry on this cluster must make a new call.
          this.#tokenized?.delete(cluster.id);
          throw error;
        },
      );
    this.#tokenized.set(cluster.id, prompt);
    return prompt;
  }

  /** Returns the cluster's token count for the text, or undefined if the cluster cannot tokenize. */
  async countTokens(cluster: Cluster, capabilities: ClusterCapabilities): Promise<number | undefined> {
    const { stallSeconds, firstTokenSeconds } = cluster.timeouts;
    const ids = await this.#tokenize(cluster, capabilities, Math.min(stallSeconds, firstTokenSeconds));
    return ids?.reduce((sum, segment) => sum + segment.length, 0);
  }

  /** For a route that does not accept token ids. Segments are separated by `WORD_JOINER`. */
  encodeAsText(): RawPrompt {
    const segments = this.#encodedContent;
    return Array.isArray(segments) ? { text: encodeJson(segments.join(WORD_JOINER)), hasWordJoiners: true } : segments;
  }

  get #encodedContent(): RawPrompt | string[] {
    if (this.#content === undefined) throw new Error("The prompt was evicted from memory.");
    if (typeof this.#content === "string") this.#content = { text: encodeJson(this.#content), hasWordJoiners: false };
    return this.#content;
  }

  #estimateBytes(): number {
    const { text } = this.isSegmented ? {} : this.encodeAsText();
    const parts = [text, this.images, ...Object.values(this.conversation?.members ?? {})];
    const segmentBytes = this.isSegmented ? this.estimatedTokens * SEGMENTED_BYTES_PER_TOKEN : 0;
    return parts.reduce((sum, part) => sum + (part?.length ?? 0), segmentBytes);
  }

  /** Returns the token ids of each segment, encoded separately, or undefined if the cluster does not support that. */
  async #tokenize(
    cluster: Cluster,
    { model }: ClusterCapabilities,
    timeoutSeconds: number,
  ): Promise<number[][] | undefined> {
    const source = this.#encodedContent;
    const isSegmented = Array.isArray(source);
    const body = buildJsonBody(
      { model, add_special_tokens: false },
      { prompt: isSegmented ? encodeJson(source) : source.text },
    );
    const tokens = await fetchTokens(cluster, body, timeoutSeconds);
    const lists = isSegmented ? tokens : [tokens];
    const isValid =
      Array.isArray(lists) && lists.length === (isSegmented ? source.length : 1) && lists.every(Array.isArray);
    return isValid ? lists : undefined;
  }
}

/** A client's prefill can end with the first half of a special token, and the model's output start with the second. */
function hasMatchAcrossBoundary(specialTokenPattern: RegExp, before: string, after: string): boolean {
  const matches = [...(before + after).matchAll(new RegExp(specialTokenPattern, "g"))];
  return matches.some(({ 0: token, index }) => index < before.length && index + token.length > before.length);
}
