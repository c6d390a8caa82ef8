/**
 * The routers that can run in front of SGLang, and the request features that each drops. `test/conformance/routers`
 * tests them.
 */
import type { Cluster } from "./cluster.ts";

/** `older smg` is SMG before 1.13. A cluster is `unidentified` until its discovery responses are conclusive. */
type Router = "smg" | "older smg" | "sglang-router" | "dynamo" | "unidentified";

/** How error messages name each request feature. */
export const FEATURE_DESCRIPTIONS = {
  rawPrompt: "a raw prompt",
  tokenIds: "token ids",
  grammar: "a constraint",
  unforcedStrictTool: "a strict tool that is not forced",
  logitBias: "logit_bias",
  negativeSeed: "a negative seed",
  specialTokens: "a request that keeps special tokens",
  cacheNamespace: "`cache_salt`, which tenant cache isolation requires",
};

export type Feature = keyof typeof FEATURE_DESCRIPTIONS;

type UnsupportedFeatures = Record<Cluster["transport"], Feature[]>;

const SMG: UnsupportedFeatures = {
  generate: ["grammar", "logitBias", "negativeSeed"],
  completions: ["tokenIds"],
  chat: [],
};

/** SMG does not report its version, so this is the union over all older releases. */
const OLDER_SMG: UnsupportedFeatures = {
  ...SMG,
  completions: ["tokenIds", "specialTokens"],
  chat: ["specialTokens", "cacheNamespace"],
};

const UNSUPPORTED_FEATURES: Record<Router, UnsupportedFeatures> = {
  smg: SMG,
  "older smg": OLDER_SMG,
  "sglang-router": { ...SMG, chat: ["cacheNamespace"] },
  dynamo: {
    // Dynamo disables this route by default, and returns token ids instead of text.
    generate: ["rawPrompt"],
    completions: ["grammar", "logitBias"],
    chat: ["unforcedStrictTool", "logitBias"],
  },
  unidentified: { ...OLDER_SMG, generate: ["grammar", "logitBias"] },
};

/**
 * Not covered by conformance tests. The raw routes skip special tokens, and the cache namespace is not known to be
 * forwarded.
 */
const OVER_GRPC: UnsupportedFeatures = {
  generate: ["rawPrompt"],
  completions: ["rawPrompt"],
  chat: ["cacheNamespace"],
};

export interface RouterInfo {
  /** Undefined for an engine without a router. */
  router?: Router;
  grpcWorkers?: boolean;
}

/** Returns the features that the router would drop or reject on `transport`. */
export function getUnsupportedFeatures(
  transport: Cluster["transport"],
  { router, grpcWorkers }: RouterInfo,
): Feature[] {
  if (!router) return [];
  return (grpcWorkers ? OVER_GRPC : UNSUPPORTED_FEATURES[router])[transport];
}
