import type { IncomingMessage, ServerResponse } from "node:http";
import type { GenerateBody } from "./generate-request.ts";
import type { RecordedCall } from "./mock-response.ts";
import { countTokens, findSpecialTokens, getTokenText, isSpecialToken } from "./tokenizer.ts";

export function createRecordedCall(
  body: GenerateBody,
  { url = "", headers }: IncomingMessage,
  response: ServerResponse,
): RecordedCall {
  const tokens = body.input_ids?.map(getTokenText);
  const prompt = tokens?.join("") ?? body.text ?? "";
  const call: RecordedCall = {
    path: url,
    body,
    sampling: body.sampling_params ?? {},
    headers,
    prompt,
    promptTokens: tokens?.length ?? countTokens(prompt),
    get specialTokens(): string[] {
      return tokens?.filter(isSpecialToken) ?? findSpecialTokens(prompt);
    },
    sent: 0,
    open: true,
    closed: new Promise((resolve) => {
      response.once("close", () => {
        call.open = false;
        resolve();
      });
    }),
  };
  return call;
}
