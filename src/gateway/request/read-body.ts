import { Buffer, isUtf8 } from "node:buffer";
import pTimeout from "p-timeout";
import { createBadRequestError, GatewayError } from "../../core/errors.ts";
import { parseJson, type ValueMeter } from "../../core/json/parse.ts";
import type { Json } from "../../core/json/value.ts";

/** An upload holds memory that others need, and a client that has disappeared may never close its connection. */
const UPLOAD_TIMEOUT_SECONDS = 300;
/** A body up to this size holds too little memory to be worth a timer. */
const MAX_UNTIMED_BYTES = 64 * 1024;

/** Reserves memory for a chunk before it is kept. It may wait or throw. */
export type ReserveBytes = (bytes: number) => Promise<void> | void;

export async function readBody(request: Request, maxBytes: number, reserveBytes?: ReserveBytes): Promise<Buffer> {
  const contentLength = request.headers.get("content-length");
  let bytes: Buffer | undefined;
  if (contentLength === null) {
    bytes = await withUploadTimeout(readAtMost(request.body, maxBytes, reserveBytes)).catch(throwClientDisconnected);
  } else if (Number(contentLength) <= maxBytes) {
    await reserveBytes?.(Number(contentLength));
    const upload = request.arrayBuffer();
    const timedUpload = Number(contentLength) > MAX_UNTIMED_BYTES ? withUploadTimeout(upload) : upload;
    bytes = Buffer.from(await timedUpload.catch(throwClientDisconnected));
  }
  if (!bytes) throw createTooLargeError(maxBytes);
  return bytes;
}

export function createTooLargeError(maxBytes: number): GatewayError {
  return new GatewayError("too-large", `The request body is over the limit of ${maxBytes} bytes.`);
}

/** Returns undefined as soon as `stream` exceeds `maxBytes`. */
export async function readAtMost(
  stream: ReadableStream<Uint8Array> | null,
  maxBytes: number,
  reserveBytes?: ReserveBytes,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of stream ?? []) {
    byteCount += chunk.length;
    if (byteCount > maxBytes) return undefined;
    await reserveBytes?.(chunk.length);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Rethrows a `GatewayError`. Any other failure to read a request means that its client disconnected. */
export function throwClientDisconnected(error?: unknown): never {
  if (error instanceof GatewayError) throw error;
  throw new GatewayError("client-left", "The connection closed before the request body was complete.");
}

export function parseBody(bytes: Buffer): Json {
  return parseBodyText(decodeBodyText(bytes));
}

export function decodeBodyText(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw createBadRequestError(undefined, "The request body is not UTF-8.");
  // On workerd, `TextDecoder` takes six times as long once a single character is not ASCII.
  return bytes.toString().trimStart();
}

export function parseBodyText(text: string, meter?: ValueMeter): Json {
  try {
    return parseJson(text, meter);
  } catch (error) {
    if (error instanceof GatewayError) throw error;
    throw createBadRequestError(undefined, `The request body is not valid JSON: ${(error as Error).message}`);
  }
}

function withUploadTimeout<Body>(upload: Promise<Body>): Promise<Body> {
  const fallback = (): never => {
    const message = `The request body did not arrive within ${UPLOAD_TIMEOUT_SECONDS} seconds.`;
    throw new GatewayError("upload-too-slow", message);
  };
  return pTimeout(upload, { milliseconds: UPLOAD_TIMEOUT_SECONDS * 1000, fallback });
}
