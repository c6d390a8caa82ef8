// The model list that OpenRouter requires from its providers, in version 2.4 of its schema.
import * as z from "zod";
import type { Conversation } from "../core/conversation.ts";
import { decodeChat } from "./chat/decode.ts";
import { choicesFields } from "./choices-request.ts";
import * as field from "./fields.ts";
import { type ListedModel, toUnixSeconds } from "./models.ts";

/** A model's listing for one tenant. It holds for every version that may serve that tenant. */
export interface OpenRouterModelInfo extends ListedModel {
  /** US dollars per million tokens. */
  price?: { input: number; cachedInput?: number; output: number };
  limits?: { requestsPerMinute?: number; concurrency?: number };
  isServed: boolean;
  supportsImages: boolean;
  /** Returns false if the vendor's parameter validation rejects `conversation`. */
  acceptsRequest(conversation: Conversation): boolean;
}

const NUMERIC_PARAMETERS = [
  "temperature",
  "top_p",
  "top_k",
  "min_p",
  "frequency_penalty",
  "presence_penalty",
  "repetition_penalty",
] as const;
const BOOLEAN_PARAMETERS = [
  "seed",
  "logit_bias",
  "logprobs",
  "tools",
  "tool_choice",
  "parallel_tool_calls",
  "response_format",
  "structured_outputs",
  "reasoning",
];
/** OpenRouter's ranges are inclusive, so an exclusive minimum is raised by this amount. */
const EXCLUSIVE_MINIMUM_OFFSET = 0.01;

/** Unknown values are `undefined`, which omits them from the JSON. */
export function encodeOpenRouterModelList(models: OpenRouterModelInfo[]): object {
  return { data: models.map(encodeModel) };
}

function encodeModel(model: OpenRouterModelInfo): object {
  const { id, price, created, contextTokens, zeroDataRetention: zdr } = model;
  // Images are billed as prompt tokens, and reasoning as output tokens.
  const pricing = price && [
    encodePrice("prompt", price.input),
    encodePrice("cached_prompt", price.cachedInput ?? price.input),
  ];
  const text = { type: "text", supported_inputs: { max_context_length: encodeTokenCount(contextTokens) }, pricing };
  const image = { type: "image", supported_inputs: { sources: { type: "enum", values: ["url", "base64"] } }, pricing };
  return {
    schema_version: "2.4",
    id,
    name: model.name ?? id,
    description: model.description,
    created: created && toUnixSeconds(created),
    hugging_face_id: model.huggingFaceId,
    quantization: model.quantization,
    input_modalities: model.supportsImages ? [text, image] : [text],
    output_modalities: [
      {
        type: "text",
        streaming: true,
        max_length: encodeTokenCount(model.outputTokens),
        supported_parameters: encodeSupportedParameters(model),
        pricing: price && [encodePrice("completion", price.output)],
      },
    ],
    capacity: encodeCapacity(model),
    is_ready: model.isServed && model.ready !== false,
    datacenters: model.countries?.map((code) => ({ country_code: code })),
    compliance: zdr === undefined ? undefined : { zdr },
  };
}

/** A numeric parameter is listed only if the model accepts both ends of its range. */
function encodeSupportedParameters({ id, acceptsRequest, outputTokens, contextTokens }: OpenRouterModelInfo): object {
  const numericRanges = NUMERIC_PARAMETERS.map((name) => [name, getRange(choicesFields.shape[name])] as const).filter(
    ([name, { min, max }]) =>
      [min, max].every((value) => acceptsRequest(decodeChat({ model: id, messages: [], [name]: value }))),
  );
  return {
    ...Object.fromEntries(numericRanges),
    ...Object.fromEntries(BOOLEAN_PARAMETERS.map((name) => [name, { type: "boolean" }])),
    max_tokens: {
      type: "integer",
      min: 1,
      max: outputTokens ?? contextTokens ?? getRange(field.maxTokens).max,
      unit: "token",
    },
    top_logprobs: getRange(field.topLogprobs),
    stop: { type: "array", max_items: z.toJSONSchema(field.stopStrings).maxItems },
  };
}

/** Derives the range from the request schema, so that the listing cannot differ from validation. */
function getRange(schema: z.ZodType): { type: string; min: number; max: number } {
  const { type, minimum, exclusiveMinimum, maximum } = z.toJSONSchema(schema);
  const min = minimum ?? Number(exclusiveMinimum) + EXCLUSIVE_MINIMUM_OFFSET;
  return { type: type === "integer" ? "integer" : "range", min, max: Number(maximum) };
}

function encodeCapacity({ limits }: OpenRouterModelInfo): object[] {
  return [
    { type: "request", unit: "request", per: "minute", value: limits?.requestsPerMinute },
    { type: "concurrency", unit: "request", value: limits?.concurrency },
  ].filter(({ value }) => value !== undefined);
}

function encodePrice(type: string, perMillion: number): object {
  // Decimal notation without an exponent; 15 significant digits drop the division's rounding error.
  const perToken = (perMillion / 1e6).toLocaleString("en-US", { maximumSignificantDigits: 15, useGrouping: false });
  return { type, unit: "token", cost_usd: perToken };
}

function encodeTokenCount(value: number | undefined): object | undefined {
  return value === undefined ? undefined : { value, unit: "token" };
}
