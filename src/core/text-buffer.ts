/** Short strings take several times the memory of their characters, so they are joined in batches of this size. */
const MAX_PENDING_PARTS = 256;

/** A string builder for text that arrives one token at a time. */
export class TextBuffer {
  #joined = "";
  #pendingParts: string[] = [];

  append(text: string): void {
    if (this.#pendingParts.push(text) === MAX_PENDING_PARTS) this.#join();
  }

  toString(): string {
    this.#join();
    return this.#joined;
  }

  #join(): void {
    this.#joined += this.#pendingParts.join("");
    this.#pendingParts = [];
  }
}
