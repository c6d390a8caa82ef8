import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { TextGenerator } from "../text.ts";

export interface UpstreamOptions {
  tokens: number;
  /** Where each response waits for `release`: before its headers, or after its first frame. */
  pause?: "prefill" | "stream";
}

export interface Upstream {
  url: string;
  /** Emits `paused` for each response that waits. */
  events: EventTarget;
  release(): void;
  close(): void;
}

const TOKENS_PER_FRAME = 64;
const BYTES_PER_TOKEN = 4;
const EVENT_STREAM = { "content-type": "text/event-stream" };
const CHAT_RESPONSE =
  'data: {"choices":[{"index":0,"delta":{"content":"Hi"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n';

/** A simulated cluster that discards each prompt unparsed, and so accepts any size without delay. */
export async function startUpstream({ tokens, pause }: UpstreamOptions): Promise<Upstream> {
  const events = new EventTarget();
  const released = once(events, "release");
  const text = new TextGenerator(1);
  const waitForRelease = (): Promise<unknown> => {
    events.dispatchEvent(new Event("paused"));
    return released;
  };

  const streamGeneration = async (response: ServerResponse): Promise<void> => {
    if (pause === "prefill") await waitForRelease();
    response.writeHead(200, EVENT_STREAM);
    for (let sent = TOKENS_PER_FRAME; sent < tokens + TOKENS_PER_FRAME; sent += TOKENS_PER_FRAME) {
      const finish_reason = sent >= tokens ? { type: "stop", matched: 1 } : null;
      const frame = {
        text: `${text.generateProse(TOKENS_PER_FRAME)} `,
        output_ids: Array(TOKENS_PER_FRAME).fill(7),
        meta_info: { finish_reason, prompt_tokens: 9, completion_tokens: sent },
      };
      response.write(`data: ${JSON.stringify(frame)}\n\n`);
      if (pause === "stream" && sent === TOKENS_PER_FRAME) await waitForRelease();
    }
    response.end("data: [DONE]\n\n");
  };

  const handleRequest = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    await once(request.resume(), "end");
    if (request.url === "/generate") return streamGeneration(response);
    if (request.url === "/v1/chat/completions") return void response.writeHead(200, EVENT_STREAM).end(CHAT_RESPONSE);
    if (request.url !== "/v1/tokenize") return void response.end('{"incremental_streaming_output":true}');
    // Every case that calls /v1/tokenize has a prompt of two segments.
    const ids = Array(Math.ceil(Number(request.headers["content-length"]) / BYTES_PER_TOKEN)).fill(54_321);
    response.end(JSON.stringify({ tokens: [[1], ids] }));
  };

  const server = createServer({ keepAliveTimeout: 0 }, handleRequest).listen({
    host: "127.0.0.1",
    backlog: 2048,
    port: 0,
  });
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    events,
    release: () => void events.dispatchEvent(new Event("release")),
    close: () => server.close().closeAllConnections(),
  };
}
