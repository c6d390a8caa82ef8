import type { Sampling } from "../core/conversation.ts";
import type { ParsedDelta, TokenLogprob } from "../core/events.ts";
import type { Cluster } from "./cluster.ts";
import type { Checkpoint, ClusterCapabilities } from "./discovery.ts";
import type { EncodedPrompt } from "./encoded-prompt.ts";

/** One of a cluster's generation routes: how to encode its request and decode its response. */
export interface Transport {
  path: string;
  /** Throws an `unfit` error if the route does not support every feature of `request`. */
  encodeRequest(request: UpstreamRequest): Promise<EncodedRequest>;
  createDecoder(request: UpstreamRequest): FrameDecoder;
}

export interface UpstreamRequest {
  cluster: Cluster;
  capabilities: ClusterCapabilities;
  prompt: EncodedPrompt;
  params: GenerationParams;
}

/** The parameters of a generation, other than the prompt. */
export interface GenerationParams {
  sampling: Sampling & { maxTokens: number };
  grammar?: string;
  stopTokenIds?: number[];
  logprobs?: number;
  /** Whether the client requested a streaming response. The cluster streams either way. */
  stream: boolean;
  cacheNamespace: string;
  returnRoutedExperts: boolean;
  /** For a cluster that schedules by priority. */
  priority?: number;
  /** The W3C trace context header, forwarded unchanged. */
  traceparent?: string;
  /** A cluster that reports a different checkpoint is skipped. */
  checkpoint?: Checkpoint;
}

export interface EncodedRequest {
  body: Uint8Array;
  /** Word joiners were inserted into special-token literals in the client's text. The model may copy them. */
  hasWordJoiners: boolean;
}

export interface FrameDecoder {
  /** Decodes one SSE event's data, including `[DONE]`. Throws an `UpstreamError` for an error frame or invalid data. */
  decode(data: string): Frame | undefined;
}

/** A cluster's output since its previous frame. The token counts are cumulative. */
export interface Frame {
  text: string;
  /** What the upstream's own parsers extracted. Reasoning precedes `text`, and tool calls follow it. */
  parsed?: ParsedDelta[];
  /** The upstream is known to leave reasoning in the text. */
  hasReasoningInText?: boolean;
  promptTokens: number;
  cachedTokens: number;
  completionTokens: number;
  /** The cluster reported no token counts, so they are estimates. */
  estimated?: boolean;
  logprobs?: TokenLogprob[];
  finish?: "stop" | "length";
}

/** OpenAI's substitute for a log probability of negative infinity, which JSON cannot represent. */
export const MIN_LOGPROB = -9999;
