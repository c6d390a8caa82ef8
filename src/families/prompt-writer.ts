import type { Part } from "../core/conversation.ts";
import { assertWithinLimit } from "../core/request-limits.ts";
import type { StartState } from "../splitter/options.ts";
import type { Prompt, PromptRequest } from "./family.ts";
import type { PromptTokens } from "./prompt-tokens.ts";
import { BASE_PROMPT_LENGTH, getRenderLimitFactor } from "./request-size.ts";

/** Each literal adds a segment that is tokenized separately, on the CPU that all of a cluster's requests share. */
const MAX_SPECIAL_TOKEN_LITERALS = 20_000;
const MAX_BATCHED_LENGTH = 128;
const BATCH_SIZE = 256;

/** Builds a prompt and records which spans of it are untrusted client text. */
export class PromptWriter {
  readonly #promptTokens: PromptTokens;
  readonly #images: string[] = [];
  readonly #untrustedSpans: Span[] = [];
  readonly #request: PromptRequest | undefined;
  #maxLength: number | undefined;
  /** Short strings are joined in batches: a rope node for each would take several times the memory of its text. */
  #batch: string[] = [];
  #written = "";
  #length = 0;

  /** If `request` is given, the limits on prompt length and on special-token literals are enforced. */
  constructor(promptTokens: PromptTokens, request?: PromptRequest) {
    this.#request = request;
    this.#promptTokens = promptTokens;
  }

  /** Appends trusted text, in which a special-token literal is meant as that token. */
  writeMarkup(markup: string): this {
    this.#length += markup.length;
    if (markup.length > MAX_BATCHED_LENGTH) this.#written = this.toString() + markup;
    else if (this.#batch.push(markup) === BATCH_SIZE) this.#flushBatch();
    if (this.#length > BASE_PROMPT_LENGTH) this.#checkLength();
    return this;
  }

  /** Appends untrusted text from the request. */
  writeText(text: string): this {
    const start = this.#length;
    if (text) this.#untrustedSpans.push({ start, end: start + text.length });
    return this.writeMarkup(text);
  }

  writeParts(parts: Part[]): this {
    return this.writeJoined(parts, this.#promptTokens.partSeparator, (part) => {
      if (part.type === "text") return this.writeText(part.text);
      this.#images.push(part.url);
      return this.writeMarkup(this.#promptTokens.imagePlaceholder);
    });
  }

  writeJoined<Item>(items: Item[], separator: string, writeItem: (item: Item) => void): this {
    for (const [index, item] of items.entries()) {
      if (index > 0) this.writeMarkup(separator);
      writeItem(item);
    }
    return this;
  }

  toString(): string {
    this.#flushBatch();
    return this.#written;
  }

  finish(start: StartState): Prompt {
    const maxSplits = this.#request ? MAX_SPECIAL_TOKEN_LITERALS : Number.POSITIVE_INFINITY;
    return {
      segments: splitAtInjectedTokens(
        this.toString(),
        this.#untrustedSpans,
        this.#promptTokens.specialTokenPattern,
        maxSplits,
      ),
      images: this.#images,
      start,
    };
  }

  #flushBatch(): void {
    this.#written += this.#batch.join("");
    this.#batch = [];
  }

  #checkLength(): void {
    if (!this.#request) return;
    this.#maxLength ??= Math.floor(BASE_PROMPT_LENGTH * getRenderLimitFactor(this.#request));
    assertWithinLimit("messages", "or more characters in the rendered prompt", this.#length, this.#maxLength);
  }
}

interface Span {
  start: number;
  end: number;
}

/**
 * Splits `prompt` inside each special-token literal that overlaps an untrusted span. The search runs over the complete
 * prompt, as the tokenizer's does, so it also finds a literal that is formed by concatenating two strings.
 */
function splitAtInjectedTokens(
  prompt: string,
  untrustedSpans: Span[],
  specialTokenPattern: RegExp,
  maxSplits: number,
): string[] {
  const search = new RegExp(specialTokenPattern, "g");
  const segments: string[] = [];
  let lastSplitOffset = 0;
  let match = search.exec(prompt);
  for (const { start, end } of untrustedSpans) {
    for (; match && match.index < end; match = search.exec(prompt)) {
      // Literals may overlap, as in `<｜DSML｜>`.
      search.lastIndex = match.index + 1;
      // A split next to an untrusted character cannot fall inside a trusted token.
      const splitOffset = Math.max(match.index + 1, start);
      if (splitOffset >= match.index + match[0].length || splitOffset <= lastSplitOffset) continue;
      segments.push(prompt.slice(lastSplitOffset, splitOffset));
      assertWithinLimit("messages", "or more special-token literals", segments.length, maxSplits);
      lastSplitOffset = splitOffset;
    }
  }
  segments.push(prompt.slice(lastSplitOffset));
  return segments;
}
