import type { JsonObject } from "../core/json/value.ts";

/** The model metadata from the config. */
interface ModelMetadata {
  name?: string;
  description?: string;
  /** `YYYY-MM-DD`. */
  created?: string;
  huggingFaceId?: string;
  quantization?: string;
  contextTokens?: number;
  outputTokens?: number;
  countries?: string[];
  zeroDataRetention?: boolean;
  ready?: boolean;
}

export interface ListedModel extends ModelMetadata {
  id: string;
}

/** One API's response format for `GET /v1/models` and `GET /v1/models/{id}`. */
export interface ModelFormat {
  encodeModel(model: ListedModel): JsonObject;
  encodeList(models: ListedModel[]): JsonObject;
}

export const openAiModels: ModelFormat = {
  encodeModel: ({ id, created }) => ({
    id,
    object: "model",
    created: created ? toUnixSeconds(created) : 0,
    owned_by: "sluice",
  }),
  encodeList: (models) => ({ object: "list", data: models.map(openAiModels.encodeModel) }),
};

export const anthropicModels: ModelFormat = {
  encodeModel: ({ id, name = id, created = "1970-01-01", contextTokens, outputTokens }) => ({
    type: "model",
    id,
    display_name: name,
    created_at: `${created}T00:00:00Z`,
    max_input_tokens: contextTokens ?? null,
    max_tokens: outputTokens ?? null,
    lifecycle: "active",
    deprecated_at: null,
    retires_at: null,
    line: null,
    capabilities: null,
  }),
  encodeList: (models) => ({
    data: models.map(anthropicModels.encodeModel),
    has_more: false,
    first_id: models[0]?.id ?? null,
    last_id: models.at(-1)?.id ?? null,
  }),
};

export function toUnixSeconds(date: string): number {
  return Date.parse(date) / 1000;
}
