import type { Api } from "../../core/api.ts";
import { parseRequest } from "../fields.ts";
import { decodeResponses } from "./decode.ts";
import { ResponsesEncoder } from "./encode.ts";
import { encodeResponsesError } from "./error.ts";
import { responsesRequest } from "./schema.ts";
import type { ToolNameMap } from "./tools.ts";

/** OpenAI's Responses, without its stored state. */
export const responsesApi: Api = {
  name: "responses",
  decode(body, cipher) {
    const request = parseRequest(responsesRequest, body);
    const toolNames: ToolNameMap = new Map();
    const conversation = decodeResponses(request, cipher, toolNames);
    return { conversation, encoder: new ResponsesEncoder(request, cipher, toolNames) };
  },
  buildErrorBody: encodeResponsesError,
};
