/** The `/generate` request schema of SGLang 1.0.1, and its validation error messages. */
import * as z from "zod";

const strings = z.union([z.string(), z.array(z.string())]);

export const samplingFields = {
  max_new_tokens: z.int().nullable(),
  stop: strings,
  stop_token_ids: z.array(z.int()),
  stop_regex: strings,
  temperature: z.number(),
  top_p: z.number(),
  top_k: z.int(),
  min_p: z.number(),
  frequency_penalty: z.number(),
  presence_penalty: z.number(),
  repetition_penalty: z.number(),
  min_new_tokens: z.int(),
  n: z.literal(1, "the simulator generates one choice per request"),
  json_schema: z.string(),
  regex: z.string(),
  ebnf: z.string(),
  structural_tag: z.string(),
  ignore_eos: z.boolean(),
  skip_special_tokens: z.boolean(),
  spaces_between_special_tokens: z.boolean(),
  no_stop_trim: z.boolean(),
  stream_interval: z.int(),
  logit_bias: z.record(z.string(), z.number()),
  sampling_seed: z.number().refine(Number.isInteger),
  custom_params: z.unknown(),
};

const knownFields = Object.keys(samplingFields).map((field) => `\`${field}\``);

const samplingParams = z
  .strictObject(samplingFields, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `unknown field \`${issue.keys[0]}\`, expected one of ${knownFields.join(", ")}`
        : undefined,
  })
  .partial();

export const generateBody = z
  .looseObject({
    rid: z.string(),
    text: z.string(),
    input_ids: z.array(z.int()),
    sampling_params: samplingParams,
    stream: z.boolean(),
    image_data: strings,
    return_logprob: z.boolean(),
    top_logprobs_num: z.int(),
    return_text_in_logprobs: z.boolean(),
    return_routed_experts: z.boolean(),
    extra_key: z.string(),
    cache_salt: z.string(),
  })
  .partial();

export type GenerateBody = z.output<typeof generateBody>;
export type SamplingParams = z.output<typeof samplingParams>;

const RANGES = [
  ["temperature", "a non-negative finite number", (value: number) => value >= 0],
  ["top_p", "in (0, 1]", (value: number) => value > 0 && value <= 1],
  ["min_p", "in [0, 1]", (value: number) => value >= 0 && value <= 1],
  ["top_k", "-1 (disable) or at least 1", (value: number) => value === -1 || value >= 1],
  ["frequency_penalty", "in [-2, 2]", (value: number) => Math.abs(value) <= 2],
  ["presence_penalty", "in [-2, 2]", (value: number) => Math.abs(value) <= 2],
  ["repetition_penalty", "in (0, 2] (1.0 = no penalty)", (value: number) => value > 0 && value <= 2],
  ["max_new_tokens", "at least 0", (value: number) => value >= 0],
] as const;

/** The number of context positions that SGLang's scheduler reserves. */
const RESERVED_CONTEXT_TOKENS = 6;

/** Returns SGLang's error message for a request that passes the schema, or undefined if it is valid. */
export function validateRequest(body: GenerateBody, promptTokens: number, contextLength: number): string | undefined {
  const sampling = body.sampling_params ?? {};
  if (body.text === undefined && !body.input_ids) {
    return "Either text, input_ids or input_embeds should be provided.";
  }
  return checkContextLength(promptTokens, sampling.max_new_tokens ?? 0, contextLength) ?? checkSamplingParams(sampling);
}

function checkContextLength(input: number, output: number, context: number): string | undefined {
  const describeLimit = (tokens: number): string =>
    `This model's maximum context length is ${tokens} tokens on this server.`;
  const maxInput = context - RESERVED_CONTEXT_TOKENS;
  if (input > maxInput) {
    return (
      `Input length (${input} tokens) exceeds the maximum allowed length (${maxInput} tokens). ` +
      `${describeLimit(maxInput)} Use a shorter input or enable --allow-auto-truncate.`
    );
  }
  if (input + output <= context) return undefined;
  return (
    `Requested token count exceeds the model's maximum context length. ${describeLimit(context)} You requested a total ` +
    `of ${input + output} tokens: ${input} tokens from the input messages and ${output} tokens for the completion. ` +
    "Please reduce the number of tokens in the input messages or the completion to fit within the limit."
  );
}

function checkSamplingParams(sampling: SamplingParams): string | undefined {
  for (const [key, range, isInRange] of RANGES) {
    const value = sampling[key];
    if (typeof value === "number" && !isInRange(value)) return `${key} must be ${range}, got ${value}.`;
  }
  const grammars = [sampling.json_schema, sampling.regex, sampling.ebnf, sampling.structural_tag].filter(Boolean);
  return grammars.length > 1 ? "Only one of json_schema, regex, ebnf, or structural_tag can be set." : undefined;
}
