import { randomInt } from "node:crypto";
import { generateId } from "../core/ids.ts";
import type { GenerationParams, UpstreamRequest } from "./transport.ts";

declare global {
  interface JSON {
    rawJSON(text: string): object;
  }
}

/** The top-level fields that every SGLang route accepts. */
export function buildCommonFields({ capabilities, params }: UpstreamRequest): object {
  const portable = { stream: true, cache_salt: params.cacheNamespace };
  // Dynamo rejects unknown keys.
  if (capabilities.router === "dynamo") return portable;
  return {
    ...portable,
    rid: generateId("sluice-"),
    // The older name of `cache_salt`, and the only one that some builds and routers support.
    extra_key: params.cacheNamespace,
    return_routed_experts: (params.returnRoutedExperts && capabilities.returnsRoutedExperts) || undefined,
    // With `--abort-on-priority-when-disabled`, a server without priority scheduling responds to this field with 503.
    priority: capabilities.schedulesByPriority ? params.priority : undefined,
  };
}

/** The sampling keys that have the same name on every route. `/generate` fails on an unknown key, so each is listed. */
export function buildSamplingFields({ sampling, stopTokenIds }: GenerationParams): object {
  return {
    temperature: sampling.temperature,
    top_p: sampling.topP,
    // Clients send 0 for "no limit", which SGLang rejects.
    top_k: sampling.topK || undefined,
    min_p: sampling.minP,
    frequency_penalty: sampling.frequencyPenalty,
    presence_penalty: sampling.presencePenalty,
    repetition_penalty: sampling.repetitionPenalty,
    logit_bias: sampling.logitBias,
    stop_token_ids: stopTokenIds,
    skip_special_tokens: false,
  };
}

/**
 * Raw JSON preserves all 64 bits. With `hasFixedSeed`, a random default keeps `n` choices and retries from being
 * identical.
 */
export function buildSeedField({ params, capabilities }: UpstreamRequest): object | undefined {
  const seed = params.sampling.seed ?? (capabilities.hasFixedSeed ? randomInt(2 ** 31) : undefined);
  return seed === undefined ? undefined : JSON.rawJSON(String(seed));
}

/** The fields that `/v1/completions` and `/v1/chat/completions` share. */
export function buildOpenAiFields(request: UpstreamRequest): object {
  return {
    ...buildCommonFields(request),
    ...buildSamplingFields(request.params),
    model: request.capabilities.model,
    max_tokens: request.params.sampling.maxTokens,
    seed: buildSeedField(request),
    // Without `continuous_usage_stats`, usage could only be estimated when the client disconnects.
    stream_options: { include_usage: true, continuous_usage_stats: true },
  };
}
