/** One increment of a choice's output. Text is append-only, calls never interleave, and `finish` comes last, once. */
export type Event =
  | TextEvent
  | { type: "call"; id: string; name: string }
  /** More JSON text for the most recent call. */
  | { type: "arguments"; text: string }
  | { type: "finish"; reason: FinishReason; stopString?: string };

export interface TextEvent {
  type: Channel;
  text: string;
  logprobs?: TokenLogprob[];
}

/** A delta that the upstream's own reasoning or tool call parser produced. */
export type ParsedDelta = { type: "reasoning" | "arguments"; text: string } | { type: "call"; name: string };

export type Channel = "reasoning" | "content";

export type FinishReason = "stop" | "length" | "tool_calls";

export interface TokenLogprob {
  token: string;
  logprob: number;
  alternatives: { token: string; logprob: number }[];
}

export interface Usage {
  promptTokens: number;
  /** The part of `promptTokens` that was served from the cluster's prefix cache. */
  cachedTokens: number;
  completionTokens: number;
  /** The part of `completionTokens` that was reasoning. */
  reasoningTokens: number;
  /** The cluster reported no token counts, so these are estimates. */
  estimated?: boolean;
}

export function createEmptyUsage(): Usage {
  return { promptTokens: 0, cachedTokens: 0, completionTokens: 0, reasoningTokens: 0 };
}
