import * as z from "zod";
import type { Sampling } from "../core/conversation.ts";
import { ExactNumber } from "../core/json/value.ts";
import * as field from "./fields.ts";

const seed = z
  .preprocess(
    (value) => (value instanceof ExactNumber ? value.text : typeof value === "number" ? String(value) : null),
    z.string("expected an integer").regex(/^-?\d{1,19}(\.0+)?$/, "expected a 64-bit integer"),
  )
  .transform((digits) => BigInt(digits.replace(/\.0+$/, "")))
  .pipe(z.int64());

const penalty = field.numberField(z.number().min(-2).max(2));

const logitBias = z
  .record(z.string().regex(/^\d{1,7}$/), field.numberField(z.number().min(-100).max(100)))
  .refine((bias) => Object.keys(bias).length <= 1024, "expected at most 1,024 tokens");

/** The request fields that Chat Completions and Completions share. */
export const choicesFields = z
  .object({
    stream: z.boolean(),
    stream_options: z.object({ include_usage: z.boolean().nullish() }),
    max_tokens: field.maxTokens,
    temperature: field.temperature,
    top_p: field.topP,
    top_k: field.topK,
    min_p: field.numberField(z.number().min(0).max(1)),
    frequency_penalty: penalty,
    presence_penalty: penalty,
    // Logits are divided by `repetition_penalty`, so a value near 0 would overflow them.
    repetition_penalty: field.numberField(z.number().min(0.01).max(2)),
    seed,
    logit_bias: logitBias,
    stop: field.stopStrings,
    n: field.numberField(z.int().min(1).max(16)),
    user_id: z.string().max(512),
    prompt_cache_key: z.string(),
  })
  .partial();

export function decodeSampling(request: z.output<typeof choicesFields>, maxTokens = request.max_tokens): Sampling {
  return {
    maxTokens,
    temperature: request.temperature,
    topP: request.top_p,
    topK: request.top_k,
    minP: request.min_p,
    frequencyPenalty: request.frequency_penalty,
    presencePenalty: request.presence_penalty,
    repetitionPenalty: request.repetition_penalty,
    seed: request.seed,
    logitBias: request.logit_bias,
  };
}
