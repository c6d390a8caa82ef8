import type { TokenLogprob } from "../../core/events.ts";

/** The part of a splitter that alignment uses. */
interface TextSink {
  write(text: string): void;
  /** Some written text has been neither emitted nor dropped yet. */
  hasBufferedText(): boolean;
}

/** Keeps log probabilities with their text while it is split, so that they are emitted or dropped together. */
export class TokenAligner {
  readonly #sink: TextSink;
  /** The text that the sink has buffered. */
  #buffered: { text: string; tokens: TokenLogprob[] }[] = [];
  /** Tokens that are parts of a character, and have no text of their own. */
  #fragments: TokenLogprob[] = [];

  constructor(sink: TextSink) {
    this.#sink = sink;
  }

  get hasBufferedTokens(): boolean {
    return this.#buffered.length > 0;
  }

  /** Writes a frame's text to the sink, a token at a time. */
  push(text: string, tokens: TokenLogprob[]): void {
    let offset = 0;
    for (const token of tokens) {
      const tokenOffset = token.token === "" || token.token.includes("\uFFFD") ? -1 : text.indexOf(token.token, offset);
      if (tokenOffset < 0) {
        this.#fragments.push(token);
        continue;
      }
      if (offset < tokenOffset) this.#write(text.slice(offset, tokenOffset), []);
      this.#write(token.token, [token]);
      offset = tokenOffset + token.token.length;
    }
    if (offset < text.length) this.#write(text.slice(offset), []);
  }

  /** Returns the buffered tokens that make up `emitted`. Earlier ones were markup, and later ones stay buffered. */
  takeTokens(emitted: string): TokenLogprob[] {
    const buffered = this.#buffered.splice(0);
    const bufferedText = buffered.map(({ text }) => text).join("");
    const start = bufferedText.indexOf(emitted);
    const end = start < 0 ? bufferedText.length : start + emitted.length;
    let segmentEnd = 0;
    return buffered.flatMap(({ text, tokens }) => {
      const segmentStart = segmentEnd;
      segmentEnd += text.length;
      if (segmentEnd > end)
        this.#buffered.push({
          text: text.slice(Math.max(0, end - segmentStart)),
          tokens: segmentStart < end ? [] : tokens,
        });
      return segmentStart < end && segmentEnd > start ? tokens : [];
    });
  }

  dropBufferedTokens(): void {
    this.#buffered = [];
  }

  /** Call when the character of the pending fragments will never be completed. */
  dropFragments(): void {
    this.#fragments = [];
  }

  #write(text: string, tokens: TokenLogprob[]): void {
    this.#buffered.push({ text, tokens: [...this.#fragments.splice(0), ...tokens] });
    this.#sink.write(text);
    if (!this.#sink.hasBufferedText()) this.dropBufferedTokens();
  }
}
