import { chatTransport } from "./chat.ts";
import type { Cluster } from "./cluster.ts";
import { completionsTransport } from "./completions.ts";
import { withFrameValidation } from "./frame-validation.ts";
import { generateTransport } from "./generate.ts";
import { FEATURE_DESCRIPTIONS, type Feature, getUnsupportedFeatures } from "./routers.ts";
import type { Transport, UpstreamRequest } from "./transport.ts";
import { withTruncationCheck } from "./truncation.ts";
import { UpstreamError } from "./upstream-error.ts";

type TransportName = Cluster["transport"];

export const TRANSPORTS: Record<TransportName, Transport> = {
  generate: withFrameValidation(generateTransport),
  completions: withFrameValidation(completionsTransport),
  chat: withFrameValidation(chatTransport),
};

/** Both raw-prompt routes return the same text, so each is the other's fallback. */
const FALLBACK_TRANSPORTS: Partial<Record<TransportName, TransportName>> = {
  generate: "completions",
  completions: "generate",
};

/**
 * Returns the transport for `request`. Throws if the cluster cannot serve it unchanged and isolated from other tenants.
 */
export function selectTransport(request: UpstreamRequest): Transport {
  if (request.capabilities.ignoresCacheNamespace && !request.cluster.sharedCache)
    throw new UpstreamError("unfit", FEATURE_DESCRIPTIONS.cacheNamespace);
  return withTruncationCheck(selectSupportedTransport(request), request);
}

/**
 * Returns the configured transport, or its fallback if only that supports `request` through the router. Otherwise
 * throws.
 */
function selectSupportedTransport(request: UpstreamRequest): Transport {
  const { transport: transportName } = request.cluster;
  const { router } = request.capabilities;
  const unsupportedFeature = router && findUnsupportedFeature(transportName, request);
  if (!unsupportedFeature) return TRANSPORTS[transportName];
  if (router === "unidentified")
    throw new UpstreamError("failed", "discovery could not determine whether the cluster is a router");
  const fallback = FALLBACK_TRANSPORTS[transportName];
  if (fallback && !findUnsupportedFeature(fallback, request)) return TRANSPORTS[fallback];
  throw new UpstreamError("unfit", FEATURE_DESCRIPTIONS[unsupportedFeature]);
}

function findUnsupportedFeature(
  transportName: TransportName,
  { cluster, capabilities, prompt, params }: UpstreamRequest,
): Feature | undefined {
  const { seed = 0n, logitBias = {} } = params.sampling;
  const isRequired: Record<Feature, boolean> = {
    rawPrompt: true,
    // Never required: text with word joiners is the fallback.
    tokenIds: false,
    grammar: params.grammar !== undefined,
    unforcedStrictTool: prompt.conversation?.toolConstraint === "strict",
    logitBias: Object.keys(logitBias).length > 0,
    negativeSeed: seed < 0n,
    specialTokens: true,
    cacheNamespace: !cluster.sharedCache,
  };
  return getUnsupportedFeatures(transportName, capabilities).find((feature) => isRequired[feature]);
}
