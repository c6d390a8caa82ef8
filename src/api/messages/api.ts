import type { Api } from "../../core/api.ts";
import { parseRequest } from "../fields.ts";
import { decodeMessages } from "./decode.ts";
import { MessagesEncoder } from "./encode.ts";
import { encodeAnthropicError } from "./error.ts";
import { messagesRequest } from "./schema.ts";

/** Anthropic's Messages. */
export const messagesApi: Api = {
  name: "messages",
  requestIdHeader: "request-id",
  decode(body, cipher) {
    const request = parseRequest(messagesRequest, body);
    const hidesReasoning = request.thinking?.display === "omitted";
    const encoder = new MessagesEncoder({ model: request.model, hidesReasoning, cipher });
    return { conversation: decodeMessages(request, cipher), encoder };
  },
  buildErrorBody: encodeAnthropicError,
};
