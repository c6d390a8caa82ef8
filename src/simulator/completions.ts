/**
 * `/v1/completions`, which SGLang builds on `/generate`. Its chunks are always deltas:
 *
 *   {"id":"r1","object":"text_completion","choices":[{"index":0,"text":"Hi","finish_reason":null,…}],"usage":null}
 */
import * as z from "zod";
import { generateId } from "../core/ids.ts";
import { detokenize, type FrameBuilder, getRankedLogprob } from "./frames.ts";
import { type GenerateBody, samplingFields } from "./generate-request.ts";
import type { RecordedCall } from "./mock-response.ts";

/** The sampling parameters that both routes accept. This route ignores the others, including `stream_interval`. */
const sharedSampling = z
  .object(samplingFields)
  .omit({
    max_new_tokens: true,
    min_new_tokens: true,
    sampling_seed: true,
    structural_tag: true,
    spaces_between_special_tokens: true,
    stream_interval: true,
  })
  .partial();

export const completionBody = z.looseObject({
  prompt: z.union([z.string(), z.array(z.int())]).refine(({ length }) => length > 0, "Prompt cannot be empty"),
  max_tokens: z.int().positive().optional(),
  seed: samplingFields.sampling_seed.nullish(),
  logprobs: z.int().nullish(),
  stream: z.boolean().optional(),
  stream_options: z.object({ include_usage: z.boolean(), continuous_usage_stats: z.boolean() }).partial().nullish(),
  response_format: z
    .looseObject({
      type: z.enum(["text", "json_object", "json_schema", "structural_tag"]),
      json_schema: z.looseObject({ name: z.string(), schema: z.unknown() }).optional(),
    })
    .nullish(),
});

export type CompletionBody = z.output<typeof completionBody>;

const DEFAULT_MAX_TOKENS = 16;

/** Returns `body` merged with the fields of the equivalent `/generate` request. */
export function toGenerateBody(body: CompletionBody): GenerateBody {
  const { prompt, max_tokens = DEFAULT_MAX_TOKENS, seed, response_format: format } = body;
  const sampling_params = {
    ...sharedSampling.parse(body),
    max_new_tokens: max_tokens,
    sampling_seed: seed ?? undefined,
    ...(format?.type === "json_object" && { json_schema: '{"type": "object"}' }),
    ...(format?.type === "json_schema" && { json_schema: JSON.stringify(format.json_schema?.schema) }),
    ...(format?.type === "structural_tag" && { structural_tag: JSON.stringify(format) }),
  };
  const input = typeof prompt === "string" ? { text: prompt } : { input_ids: prompt };
  return { ...body, ...input, sampling_params };
}

/** `cachedTokens` is 0 without `--enable-cache-report`. In a stream, only the final usage chunk reports it. */
export function createCompletionFrameBuilder(
  call: RecordedCall,
  body: CompletionBody,
  cachedTokens: number,
): FrameBuilder {
  const { stream, stream_options: options, logprobs: topCount, model = "default" } = body;
  const commonFields = {
    id: body.rid ?? generateId(""),
    object: "text_completion",
    created: Math.floor(Date.now() / 1000),
    model,
  };

  return (tokens, finish) => {
    const text = detokenize(call, tokens, finish);
    const choice = {
      index: 0,
      text,
      logprobs: typeof topCount === "number" && tokens.length > 0 ? buildLogprobs(tokens, topCount) : null,
      finish_reason: finish?.type ?? null,
      matched_stop: finish?.type === "stop" ? finish.matched : null,
    };
    const counts = {
      prompt_tokens: call.promptTokens,
      total_tokens: call.promptTokens + call.sent,
      completion_tokens: call.sent,
      reasoning_tokens: 0,
    };
    const usage = { ...counts, ...(cachedTokens > 0 && { prompt_tokens_details: { cached_tokens: cachedTokens } }) };
    if (!stream) return [{ ...commonFields, choices: [choice], usage }];

    const usageChunks = finish && options?.include_usage ? [{ ...commonFields, choices: [], usage }] : [];
    if (finish?.type === "abort" && finish.status_code) {
      return [{ error: buildErrorBody(finish.message, finish.status_code) }, ...usageChunks];
    }
    const continuousUsage = options?.continuous_usage_stats ? { ...counts, prompt_tokens_details: null } : null;
    return [{ ...commonFields, choices: [choice], usage: continuousUsage }, ...usageChunks];
  };
}

export function buildErrorBody(message: string, code: number): object {
  return {
    object: "error",
    message,
    type: code === 400 ? "BadRequestError" : "SERVICE_UNAVAILABLE",
    param: null,
    code,
  };
}

function buildLogprobs(tokens: string[], topCount: number): object {
  const buildTopLogprobs = (token: string): object =>
    Object.fromEntries(Array.from({ length: topCount }, (_, rank) => getRankedLogprob(token, rank)));
  return {
    text_offset: tokens.map(() => -1),
    token_logprobs: tokens.map((token) => getRankedLogprob(token, 0)[1]),
    tokens,
    top_logprobs: topCount > 0 ? tokens.map(buildTopLogprobs) : [],
  };
}
