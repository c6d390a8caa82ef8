import type { AhoCorasick, Pattern, TrieNode } from "./aho-corasick.ts";

export interface ScanHandler<T> {
  /** The patterns to search for. `onMatch` may replace it. `onText` must not, because its calls depend on chunking. */
  readonly matcher: AhoCorasick<T>;
  onText(text: string): void;
  /** Returns false to leave `literal` unconsumed, so that it is scanned again with the new `matcher`. */
  onMatch(value: T, literal: string): boolean;
}

/**
 * Splits a stream into text and pattern matches, independently of chunk boundaries. Matching is leftmost-longest: a
 * match is deferred while an earlier or longer one is possible. Only text that could still match is buffered.
 */
export class Scanner<T> {
  readonly #handler: ScanHandler<T>;
  #buffer = "";
  #node: TrieNode<T>;
  /** The best match so far. `#bestStart` is its offset in the text being scanned, or in `#buffer` between pushes. */
  #bestMatch: Pattern<T> | undefined;
  #bestStart = 0;

  constructor(handler: ScanHandler<T>) {
    this.#handler = handler;
    this.#node = handler.matcher.root;
  }

  get hasBufferedText(): boolean {
    return this.#buffer !== "";
  }

  push(text: string): void {
    this.#scan(this.#buffer + text, false);
  }

  /** Reports any deferred match, resets the scanner, and returns the buffered text, which is an incomplete match. */
  flush(): string {
    this.#scan(this.#buffer, true);
    const remainder = this.#buffer;
    this.#buffer = "";
    this.#node = this.#handler.matcher.root;
    return remainder;
  }

  #scan(text: string, isLast: boolean): void {
    const handler = this.#handler;
    let start = 0;
    let isMatchFinal = this.#search(text, this.#buffer.length);
    while (this.#bestMatch && (isMatchFinal || isLast)) {
      const { literal, value } = this.#bestMatch;
      const matchStart = this.#bestStart;
      if (matchStart > start) handler.onText(text.slice(start, matchStart));
      start = handler.onMatch(value, literal) ? matchStart + literal.length : matchStart;
      this.#bestMatch = undefined;
      this.#node = handler.matcher.root;
      isMatchFinal = this.#search(text, start);
    }
    const end = text.length - this.#node.length;
    this.#buffer = end < text.length ? text.slice(end) : "";
    if (this.#bestMatch) this.#bestStart -= end;
    if (end > start) handler.onText(end - start < text.length ? text.slice(start, end) : text);
  }

  /** Scans from `offset`. Returns true once `#bestMatch` cannot be improved, and false at the end of `text`. */
  #search(text: string, offset: number): boolean {
    const { matcher } = this.#handler;
    let node = this.#node;
    for (;;) {
      if (node.length === 0) offset = matcher.findCandidateOffset(text, offset);
      if (offset === text.length) break;
      node = matcher.getNextNode(node, text.charCodeAt(offset++));
      if (this.#bestMatch && offset - node.length > this.#bestStart) return true;
      const { pattern } = node;
      if (pattern && (!this.#bestMatch || offset - pattern.literal.length <= this.#bestStart)) {
        this.#bestMatch = pattern;
        this.#bestStart = offset - pattern.literal.length;
        if (node.candidates.length === 0) return true;
      }
    }
    this.#node = node;
    return false;
  }
}
