import type { ServerResponse } from "node:http";
import { setTimeout as sleep, setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { FrameBuilder } from "./frames.ts";
import type { FinishReason, MockGeneration, StreamFault } from "./mock-response.ts";
import type { Step } from "./scheduler.ts";

/** Writes a generation to the HTTP response, streaming or non-streaming. */
export interface ResponseWriter {
  send(step: Step): Promise<void>;
  sendError(message: string): void;
}

const DONE = "data: [DONE]\n\n";
/** A TCP reset discards data that the peer has not read, so the reset is delayed by this long. */
const RESET_DELAY_MS = 25;

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.statusCode = status;
  response.setHeader("content-type", "application/json").end(JSON.stringify(body));
}

export function createStreamingWriter(
  response: ServerResponse,
  buildFrames: FrameBuilder,
  backlog: MockGeneration["backlog"],
): ResponseWriter {
  const formatEvent = (frame: object): string => `data: ${JSON.stringify(frame)}\n\n`;
  const pendingFrames: string[] = [];
  let resolveWrite = (): void => {};
  // A write to a closed connection never calls its callback, so `close` also resolves the pending write.
  response.once("close", () => resolveWrite());
  response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" }).flushHeaders();

  return {
    async send({ tokens, end }): Promise<void> {
      if (response.writableEnded || response.destroyed) return;
      const finish = typeof end === "object" ? end : null;
      if (finish || tokens.length > 0) pendingFrames.push(...buildFrames(tokens, finish).map(formatEvent));
      if (backlog && !end) return;

      const frames = pendingFrames.splice(0);
      // Node merges the writes of one event loop iteration into one HTTP chunk, so "burst" chunks are encoded manually.
      if (backlog === "burst")
        response.socket?.write(
          frames
            .splice(0, frames.length - 1)
            .map(encodeHttpChunk)
            .join(""),
        );
      if (finish) return void response.end(frames.join("") + DONE);
      await new Promise<void>((resolve) => {
        resolveWrite = resolve;
        response.write(frames.join(""), () => resolve());
      });
      await (typeof end === "string" ? injectFault(response, end) : yieldToEventLoop());
    },
    sendError(message): void {
      response.end(
        formatEvent({ error: { message, type: "invalid_request_error", code: 400, retryable: false } }) + DONE,
      );
    },
  };
}

export function createNonStreamingWriter(response: ServerResponse, buildFrames: FrameBuilder): ResponseWriter {
  const steps: string[][] = [];
  const sendError = (message: string): void => sendJson(response, 400, { error: { message } });
  const finish = (reason: FinishReason): void => {
    const { status_code: code, message = "" } = reason.type === "abort" ? reason : {};
    if (!code) sendJson(response, 200, buildFrames(steps.flat(), reason)[0]);
    else if (code === 400) sendError(message);
    else sendJson(response, code, { object: "error", message, type: String(code), param: null, code });
  };

  return {
    async send({ tokens, end }): Promise<void> {
      if (response.writableEnded) return;
      steps.push(tokens);
      if (typeof end === "object") finish(end);
      else if (end) await injectFault(response, end);
    },
    sendError,
  };
}

async function injectFault(response: ServerResponse, fault: StreamFault): Promise<void> {
  if (fault === "eof") response.end();
  if (fault === "reset") {
    await sleep(RESET_DELAY_MS);
    response.socket?.resetAndDestroy();
  }
}

function encodeHttpChunk(data: string): string {
  return `${Buffer.byteLength(data).toString(16)}\r\n${data}\r\n`;
}
