import type { EncodedPrompt } from "../../sglang/encoded-prompt.ts";
import { estimateSendingBytes } from "../memory/estimates.ts";
import type { Evictable } from "../memory/memory.ts";

interface PromptSender {
  /** The original prompt, or a continuation of it. */
  readonly prompt: EncodedPrompt;
  readonly isSending: boolean;
}

/** The prompts of a response's choices. Once all are sent they are kept only for recovery, and can be evicted. */
export class RetainedPrompts implements Evictable {
  readonly #prompt: EncodedPrompt;
  #senders: PromptSender[];

  constructor(prompt: EncodedPrompt, senders: PromptSender[]) {
    this.#prompt = prompt;
    this.#senders = senders;
  }

  get bytes(): number {
    let { bytes } = this.#prompt;
    for (const { prompt, isSending } of this.#senders) {
      if (prompt !== this.#prompt) bytes += prompt.bytes;
      if (isSending) bytes += estimateSendingBytes(prompt);
    }
    return bytes;
  }

  get isEvictable(): boolean {
    return !this.#senders.some(({ isSending }) => isSending);
  }

  evict(): void {
    this.#prompt.evict();
    for (const { prompt } of this.#senders) prompt.evict();
    this.#senders = [];
  }
}
