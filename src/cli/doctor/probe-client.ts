import { createParser } from "eventsource-parser";
import type { VersionConfig } from "../../config/schema.ts";
import type { Conversation } from "../../core/conversation.ts";
import type { ParsedDelta } from "../../core/events.ts";
import type { Family } from "../../families/family.ts";
import { type PreprocessedRequest, preprocessRequest } from "../../preprocessing/preprocess.ts";
import { encodeChatConversation } from "../../sglang/chat-conversation.ts";
import { type Cluster, callCluster } from "../../sglang/cluster.ts";
import type { ClusterCapabilities } from "../../sglang/discovery.ts";
import { EncodedPrompt } from "../../sglang/encoded-prompt.ts";
import { selectTransport } from "../../sglang/select-transport.ts";
import type { Transport, UpstreamRequest } from "../../sglang/transport.ts";
import { classifyErrorResponse, UpstreamError } from "../../sglang/upstream-error.ts";
import type { LaunchFlags } from "./cluster-info.ts";

/** A cluster, together with the family and version that it is checked against. */
export interface CheckTarget {
  cluster: Cluster;
  capabilities: ClusterCapabilities;
  flags: LaunchFlags;
  /** The `model_type` in the checkpoint's config.json, if the cluster reports it. */
  modelType?: string;
  family: Family;
  version: VersionConfig;
}

export interface ProbeOverrides {
  /** The cache namespace. */
  tenant?: string;
  /** Replaces the rendered prompt. The chat transport ignores it. */
  segments?: string[];
}

/** The undecoded SSE events of one generation. */
export interface RawResponse {
  request: UpstreamRequest;
  transport: Transport;
  events: string[];
  hasWordJoiners: boolean;
}

export interface ProbeResponse {
  text: string;
  /** The reasoning and tool-call deltas that a chat upstream's own parsers extracted. */
  parsed: ParsedDelta[];
  /** Undefined if the cluster reported no token counts. */
  promptTokens?: number;
  cachedTokens: number;
  /** The finish reason was `length`. */
  isTruncated: boolean;
  /** Special-token literals in the request were escaped with a word joiner (U+2060). */
  hasWordJoiners: boolean;
}

const TIMEOUT_MS = 60_000;
const UNRESTRICTED_TENANT = { tools: { deny: [] }, maxEffort: "max" as const };

export function preprocessProbe({ family, version }: CheckTarget, request: Conversation): PreprocessedRequest {
  // Disable `strict`, because the vendor's parameter rules may reject the probe's temperature.
  return preprocessRequest(request, { family, version: { ...version, strict: false }, tenant: UNRESTRICTED_TENANT });
}

export async function sendProbeRequest(
  target: CheckTarget,
  request: Conversation,
  overrides?: ProbeOverrides,
): Promise<ProbeResponse> {
  return decodeResponse(await fetchRawResponse(target, request, overrides));
}

/** Sends `request` through the same preprocessing and transport as the gateway. */
export async function fetchRawResponse(
  target: CheckTarget,
  request: Conversation,
  overrides: ProbeOverrides = {},
): Promise<RawResponse> {
  const upstreamRequest = buildUpstreamRequest(target, request, overrides);
  const transport = selectTransport(upstreamRequest);
  const { body, hasWordJoiners } = await transport.encodeRequest(upstreamRequest);
  const response = await callCluster(upstreamRequest.cluster, transport.path, {
    body,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status === 404) {
    await response.body?.cancel();
    throw new UpstreamError("failed", `${transport.path} returned status 404: unknown endpoint or model`);
  }
  if (!response.ok) throw await classifyErrorResponse(upstreamRequest.cluster, response);
  const events: string[] = [];
  createParser({ onEvent: ({ data }) => events.push(data) }).feed(await response.text());
  if (events.length === 0)
    throw new UpstreamError("failed", `the response of ${transport.path} is not an event stream`);
  return { request: upstreamRequest, transport, events, hasWordJoiners };
}

export function decodeResponse({
  request: upstreamRequest,
  transport,
  events,
  hasWordJoiners,
}: RawResponse): ProbeResponse {
  const decoder = transport.createDecoder(upstreamRequest);
  let text = "";
  const parsed: ParsedDelta[] = [];
  for (const data of events) {
    const frame = decoder.decode(data);
    text += frame?.text ?? "";
    parsed.push(...(frame?.parsed ?? []));
    if (!frame?.finish) continue;
    const promptTokens = frame.estimated ? undefined : frame.promptTokens;
    return {
      text,
      parsed,
      promptTokens,
      cachedTokens: frame.cachedTokens,
      isTruncated: frame.finish === "length",
      hasWordJoiners,
    };
  }
  throw new UpstreamError("failed", "the stream ended without a finish reason");
}

function buildUpstreamRequest(
  target: CheckTarget,
  conversation: Conversation,
  { tenant = "doctor", segments }: ProbeOverrides,
): UpstreamRequest {
  const { cluster, capabilities, family } = target;
  const { request, prompt, grammar, sampling } = preprocessProbe(target, conversation);
  const chatRequest = encodeChatConversation(request, { ...family.promptTokens, images: new Map() });
  return {
    // Frame mode detection needs several frames from a short response.
    cluster: { ...cluster, streamInterval: 1 },
    // `checkLaunchFlags` reports these two. Clear them so that the other checks run: probes contain no tenant data.
    capabilities: { ...capabilities, ignoresCacheNamespace: false, truncatesPrompts: false },
    prompt: new EncodedPrompt(segments ?? prompt.segments, [], chatRequest),
    params: {
      sampling,
      grammar,
      stopTokenIds: family.stopTokenIds,
      stream: true,
      cacheNamespace: tenant,
      returnRoutedExperts: false,
    },
  };
}
