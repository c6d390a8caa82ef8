import type { Api } from "../../core/api.ts";
import { GatewayError } from "../../core/errors.ts";
import { parseRequest } from "../fields.ts";
import { encodeOpenAiError } from "../openai-error.ts";
import { decodeCompletion } from "./decode.ts";
import { CompletionEncoder } from "./encode.ts";
import { completionRequest } from "./schema.ts";

/** OpenAI's Completions: a raw prompt in, and raw text out. */
export const completionsApi: Api = {
  name: "completions",
  decode(body) {
    const request = parseRequest(completionRequest, body);
    const includeUsage = request.stream_options?.include_usage ?? false;
    const options = { model: request.model, includeUsage, logprobs: request.logprobs !== undefined };
    return { conversation: decodeCompletion(request), encoder: new CompletionEncoder(options, request.prompt) };
  },
  buildErrorBody(error) {
    const isMessagesParam = error.details.param === "messages";
    return encodeOpenAiError(
      isMessagesParam ? new GatewayError(error.kind, error.message, { param: "prompt" }) : error,
    );
  },
};
