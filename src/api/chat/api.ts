import type { Api } from "../../core/api.ts";
import { parseRequest } from "../fields.ts";
import { encodeOpenAiError } from "../openai-error.ts";
import { decodeChat } from "./decode.ts";
import { ChatEncoder } from "./encode.ts";
import { chatRequest } from "./schema.ts";

/** OpenAI's Chat Completions, with DeepSeek's and Moonshot's extension fields. */
export const chatApi: Api = {
  name: "chat",
  decode(body) {
    const request = parseRequest(chatRequest, body);
    const includeUsage = request.stream_options?.include_usage ?? false;
    const encoder = new ChatEncoder({ model: request.model, includeUsage, logprobs: request.logprobs ?? false });
    return { conversation: decodeChat(request), encoder };
  },
  buildErrorBody: encodeOpenAiError,
};
