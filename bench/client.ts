import { once } from "node:events";
import { type Agent, type IncomingMessage, request } from "node:http";
import { isDeepStrictEqual } from "node:util";
import { createParser } from "eventsource-parser";
import { CHAT } from "./apis.ts";
import type { RunningGateway } from "./gateways/target.ts";

export interface VerifiedRequest {
  /** The request body in Chat Completions format. It is translated to the gateway's `api`. */
  chatBody: Buffer;
  /** The response text, or the parsed arguments of its only tool call. */
  expected: string | object;
}

const TIMEOUT_MS = 60_000;

/** Sends one request and returns the time to first text in ms. Throws unless the output equals `expected`. */
export async function sendAndVerify(
  gateway: RunningGateway,
  agent: Agent,
  { chatBody, expected }: VerifiedRequest,
): Promise<number> {
  const { api = CHAT } = gateway;
  const body = api.translateRequest(chatBody);
  const headers = { ...gateway.headers, "content-type": "application/json", "content-length": body.length };
  const startedAt = performance.now();
  const clientRequest = request(gateway.url + api.path, { method: "POST", agent, headers, timeout: TIMEOUT_MS });
  clientRequest.on("timeout", () => clientRequest.destroy(new Error(`No data for ${TIMEOUT_MS} ms`))).end(body);
  const [response] = (await once(clientRequest, "response")) as [IncomingMessage];

  let text = "";
  let firstTextAt: number | undefined;
  let unparsedText = "";
  const isStreamed = response.headers["content-type"]?.startsWith("text/event-stream");
  const parser = createParser({ onEvent: ({ data }) => (text += api.extractText(data)) });
  // After the first text, defer parsing until the response ends, so that it takes no CPU from the simulator.
  response.setEncoding("utf8").on("data", (chunk: string) => {
    if (isStreamed && !text) parser.feed(chunk);
    else unparsedText += chunk;
    if (text) firstTextAt ??= performance.now();
  });
  await once(response, "end");

  if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${unparsedText.slice(0, 500)}`);
  if (isStreamed) parser.feed(unparsedText);
  else text = api.extractText(unparsedText);
  if (!isDeepStrictEqual(typeof expected === "string" ? text : JSON.parse(text), expected)) {
    throw new Error(
      `The response differs from the expected output: got ${text.length} characters, ending in ${text.slice(-80)}`,
    );
  }
  return (firstTextAt ?? performance.now()) - startedAt;
}
