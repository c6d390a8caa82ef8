import type { Conversation } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import { decodeSampling } from "../choices-request.ts";
import type { CompletionRequest } from "./schema.ts";

/** Prompts whose first 4096 characters match are routed to the same cluster, to reuse its prefix cache. */
const CACHE_KEY_PREFIX_LENGTH = 4096;

export function decodeCompletion(request: CompletionRequest): Conversation {
  const { prompt, n: choices = 1, best_of: bestOf = 1 } = request;
  if (bestOf > choices)
    throw createBadRequestError(
      "best_of",
      `best_of (${bestOf}) must not exceed n (${choices}): choices are not ranked.`,
    );
  return {
    model: request.model,
    messages: [],
    rawPrompt: prompt,
    tools: [],
    toolChoice: { mode: "auto" },
    parallelCalls: true,
    sampling: decodeSampling(request),
    stop: request.stop ?? [],
    choices,
    logprobs: request.logprobs,
    stream: request.stream ?? false,
    cacheUser: request.user_id,
    cacheKey: request.prompt_cache_key || prompt.slice(0, CACHE_KEY_PREFIX_LENGTH),
  };
}
