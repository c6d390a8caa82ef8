import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { finished } from "node:stream/promises";
import { createParser } from "eventsource-parser";
import { CHAT } from "../apis.ts";
import type { RunningGateway } from "../gateways/target.ts";
import { MODEL } from "../requests.ts";
import { buildQuestion } from "./questions.ts";

/** What a client has received of one response. */
export interface ReceivedResponse {
  reasoning: string;
  content: string;
  usage?: object;
  finishReason?: string;
  /** The longest interval between two text deltas. */
  maxGapMs: number;
}

const IDLE_TIMEOUT_MS = 30_000;

/** `received` is updated as events arrive. `ended` never rejects: an interrupted response has no `finishReason`. */
export function openStream(
  { url, headers }: RunningGateway,
  questionNumber: number,
): { heard: ReceivedResponse; ended: Promise<void> } {
  const received: ReceivedResponse = { reasoning: "", content: "", maxGapMs: 0 };
  const clientRequest = request(url + CHAT.path, {
    method: "POST",
    headers: { ...headers, "content-type": "application/json" },
    agent: false,
    timeout: IDLE_TIMEOUT_MS,
  });
  const messages = [{ role: "user", content: buildQuestion(questionNumber) }];
  const body = { model: MODEL, messages, max_tokens: 4096, stream: true, stream_options: { include_usage: true } };
  clientRequest.on("timeout", () => clientRequest.destroy()).end(JSON.stringify(body));

  const readResponse = async (): Promise<void> => {
    const [response] = (await once(clientRequest, "response")) as [IncomingMessage];
    const parser = createParser({ onEvent: createEventHandler(received) });
    await finished(response.setEncoding("utf8").on("data", (chunk: string) => parser.feed(chunk)));
  };
  return { heard: received, ended: readResponse().catch(() => {}) };
}

function createEventHandler(received: ReceivedResponse): (event: { data: string }) => void {
  let lastTextAt: number | undefined;
  return ({ data }) => {
    if (data === "[DONE]") return;
    const { choices, usage } = JSON.parse(data);
    const { delta, finish_reason } = choices?.[0] ?? {};
    received.usage = usage ?? received.usage;
    received.finishReason = finish_reason ?? received.finishReason;
    if (!delta?.reasoning_content && !delta?.content) return;
    received.reasoning += delta.reasoning_content ?? "";
    received.content += delta.content ?? "";
    const now = performance.now();
    received.maxGapMs = Math.max(received.maxGapMs, now - (lastTextAt ?? now));
    lastTextAt = now;
  };
}
