import type { Conversation } from "../core/conversation.ts";
import { Hash } from "./hash.ts";

const SESSION_HEADERS = ["x-session-id", "x-session-affinity", "session-id", "x-claude-code-session-id"];

/** Returns a 53-bit hash that is the same for every turn of one tenant's conversation. */
export function computeAffinityKey(
  getHeader: (name: string) => string | undefined,
  conversation: Conversation,
  tenantId: string,
): number {
  const hash = new Hash().add(tenantId);
  for (const name of SESSION_HEADERS) {
    const session = getHeader(name);
    if (session) return hash.add(session).value;
  }
  if (conversation.cacheKey) return hash.add(conversation.cacheKey).value;

  // Hash the full text, because conversations from one template may differ only by an id in the middle.
  for (const message of conversation.messages) {
    if (message.role === "tools") continue;
    hash.add(message.role);
    for (const part of message.parts) hash.add(part.type === "text" ? part.text : part.url);
    if (message.role === "user") break;
  }
  return hash.value;
}
