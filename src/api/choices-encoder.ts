import type { ResponseEncoder } from "../core/api.ts";
import type { GatewayError } from "../core/errors.ts";
import type { Event, Usage } from "../core/events.ts";
import { generateId } from "../core/ids.ts";
import type { JsonObject } from "../core/json/value.ts";
import { encodeOpenAiError } from "./openai-error.ts";

export interface ChoicesOptions {
  model: string;
  includeUsage: boolean;
  logprobs: boolean;
}

/** Base encoder for the JSON that Chat Completions and Completions wrap around `choices`. */
export abstract class ChoicesEncoder implements ResponseEncoder {
  readonly #includeUsage: boolean;
  /** The `id`, `created` and `model` members, serialized once because every chunk repeats them. */
  readonly #commonMembers: string;
  readonly #chunkObject: string;

  constructor({ model, includeUsage }: ChoicesOptions, idPrefix: string, chunkObject: string) {
    const created = Math.floor(Date.now() / 1000);
    this.#includeUsage = includeUsage;
    this.#commonMembers = `"id":"${generateId(idPrefix)}","created":${created},"model":${JSON.stringify(model)}`;
    this.#chunkObject = chunkObject;
  }

  abstract encodeEvents(index: number, events: Event[]): string;
  abstract encodeStreamEnd(usage: Usage): string;
  abstract encodeNonStreaming(choices: Event[][], usage: Usage): string;

  encodeHeartbeat(): string {
    return ": keep-alive\n\n";
  }

  encodeStreamError(error: GatewayError): string {
    return `data: ${JSON.stringify(encodeOpenAiError(error))}\n\n`;
  }

  protected encodeChunk(choice: string, extraMembers = ""): string {
    return `data: {${this.#commonMembers},"object":"${this.#chunkObject}","choices":[${choice}]${extraMembers}}\n\n`;
  }

  /**
   * Usage is always sent. Without `stream_options.include_usage` it is attached to the last finish chunk, because some
   * clients fail on a chunk with empty `choices`.
   */
  protected encodeFinalChunks(finishChoices: string[], usage: Usage): string {
    const choices = this.#includeUsage ? [...finishChoices, ""] : finishChoices;
    const chunks = choices.map((choice, index) =>
      this.encodeChunk(choice, index === choices.length - 1 ? encodeUsageMember(usage) : ""),
    );
    return `${chunks.join("")}data: [DONE]\n\n`;
  }

  protected encodeBody(object: string, choices: object[], usage: Usage): string {
    return `{${this.#commonMembers},"object":"${object}","choices":${JSON.stringify(choices)}${encodeUsageMember(usage)}}`;
  }
}

function encodeUsageMember(usage: Usage): string {
  return `,"usage":${JSON.stringify(encodeUsage(usage))}`;
}

/**
 * Cached tokens are reported in three fields, because OpenAI, DeepSeek and Moonshot clients each read a different one.
 */
function encodeUsage({ promptTokens, cachedTokens, completionTokens, reasoningTokens, estimated }: Usage): JsonObject {
  return {
    prompt_tokens: promptTokens,
    completion_tokens: completionTokens,
    total_tokens: promptTokens + completionTokens,
    prompt_tokens_details: { cached_tokens: cachedTokens },
    completion_tokens_details: { reasoning_tokens: reasoningTokens },
    prompt_cache_hit_tokens: cachedTokens,
    prompt_cache_miss_tokens: promptTokens - cachedTokens,
    cached_tokens: cachedTokens,
    ...(estimated && { estimated }),
  };
}
