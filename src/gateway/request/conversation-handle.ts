import type { Conversation } from "../../core/conversation.ts";

/**
 * An async function keeps its arguments and locals alive until it returns, and a response can stream for minutes.
 * Such functions pass this handle instead of the conversation, which is freed once its prompt is rendered.
 */
export class ConversationHandle {
  #conversation: Conversation | undefined;

  constructor(conversation?: Conversation) {
    this.#conversation = conversation;
  }

  set(conversation: Conversation): void {
    this.#conversation = conversation;
  }

  get(): Conversation {
    if (!this.#conversation) throw new Error("The conversation handle is empty.");
    return this.#conversation;
  }

  /** Like `get`, and clears the handle. */
  take(): Conversation {
    const conversation = this.get();
    this.#conversation = undefined;
    return conversation;
  }
}
