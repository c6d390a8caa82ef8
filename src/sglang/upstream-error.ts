import { Buffer } from "node:buffer";
import type { Cluster } from "./cluster.ts";

/**
 * - `overflow` and `rejected` are caused by the request, and would recur on any cluster.
 * - `busy` is a full queue on a healthy cluster.
 * - `unfit` is a request with a feature that this cluster does not support. The message names the feature.
 * - `other-checkpoint` is a healthy cluster that has not loaded the version's weights.
 * - `body-limit` is a request body over the size limit of this cluster's proxy or router. Another cluster may take it.
 * - `failed` is everything else.
 */
export type UpstreamErrorKind =
  "overflow" | "rejected" | "busy" | "unfit" | "other-checkpoint" | "body-limit" | "failed";

/** The message is for the client if the request caused the error, and otherwise for the log. It contains no secrets. */
export class UpstreamError extends Error {
  readonly kind: UpstreamErrorKind;
  /** For `overflow`: the context length that remains after the prompt. */
  readonly availableOutputTokens: number;
  /** The cluster accepted the request, and then its stream was interrupted or timed out. */
  readonly failedMidStream: boolean;

  constructor(kind: UpstreamErrorKind, message: string, { availableOutputTokens = 0, failedMidStream = false } = {}) {
    super(message);
    this.kind = kind;
    this.availableOutputTokens = availableOutputTokens;
    this.failedMidStream = failedMidStream;
  }
}

/** Enough for a validation error that quotes a large schema. */
const MAX_ERROR_BODY_BYTES = 1024 * 1024;
/** A router responds with 422 to a value that it cannot deserialize. */
const CLIENT_ERROR_STATUSES = [400, 413, 422];
const OVERFLOW = /context length|maximum allowed length|prompt is too long|exceeds the maximum number of tokens/i;
/** SGLang 0.5 writes "context length of", and 1.0 "context length is". */
const OVERFLOW_COUNTS = /context length (?:of|is) (\d+) tokens.*?(\d+) tokens from the input/s;
/** SGLang also sheds load by rejecting requests that have been queued for too long, or have the lowest priority. */
const QUEUE_FULL = /queue is full|queue full|waiting timeout reached|by a higher priority request/i;
const ADDRESS = /\w+:\/\/\S+|\b\d{1,3}(\.\d{1,3}){3}(:\d+)?/g;
/** SGLang's validation errors, which older builds send in an error frame without a status. */
const INVALID_PARAMETER = /^\w+ must (be|has) |^\w+ count \d+ exceeds limit \d+ per request/;
/** SGLang returns these with status 400, but they are caused by the server's launch flags, and affect every request. */
const SETUP_ERRORS: [pattern: RegExp, cause: string][] = [
  [/Disaggregated request received without/, "it is a prefill or decode worker; set `url` to its router"],
  [/initialized with skip_tokenizer_init=True/, "it was launched with --skip-tokenizer-init"],
];

/** Classifies an error that came as an HTTP status, an error frame or an abort. */
export function classifyUpstreamError(cluster: Cluster, status: number, message: string): UpstreamError {
  // Older builds raise a KeyError for the missing counts of a request that the queue rejected, and report a client
  // error.
  if (message === "'prompt_tokens'") return new UpstreamError("busy", "the queue is full");
  if (!CLIENT_ERROR_STATUSES.includes(status)) {
    if (status === 429 || QUEUE_FULL.test(message)) return new UpstreamError("busy", "the queue is full");
    // A server error's message can quote the prompt, so it is not logged.
    return new UpstreamError("failed", `status ${status}`);
  }
  const [, setupError] = SETUP_ERRORS.find(([pattern]) => pattern.test(message)) ?? [];
  if (setupError) return new UpstreamError("failed", setupError);

  const redacted = cluster.secrets.reduce((text, secret) => text.replaceAll(secret, "[hidden]"), message);
  const safeMessage = redacted.slice(0, 500).replace(ADDRESS, "[hidden]");
  if (OVERFLOW.test(safeMessage)) {
    const [, contextLength = 0, promptTokens = 0] = OVERFLOW_COUNTS.exec(safeMessage) ?? [];
    // Some builds reject a total that equals the context length.
    return new UpstreamError("overflow", safeMessage, {
      availableOutputTokens: Number(contextLength) - Number(promptTokens) - 1,
    });
  }
  if (status === 413) return new UpstreamError("body-limit", "status 413: the request body exceeds its size limit");
  // An engine explains its 400 in JSON, so this one is a proxy's. A router's 422 is plain text.
  if (status === 400 && !safeMessage) return new UpstreamError("failed", "status 400 without a JSON error message");
  return new UpstreamError("rejected", safeMessage || `status ${status}`);
}

/** An error in any of the formats that engines and routers send. It often wraps another. */
export type WireError =
  string | { error?: WireError; message?: WireError; code?: unknown; status?: unknown; type?: unknown } | null;

function getErrorMessage(error: WireError | undefined): string {
  if (typeof error !== "object" || error === null) return String(error ?? "");
  return getErrorMessage(error.error ?? error.message);
}

/** Classifies an error frame. Without a status, it is the client's error only if its type or message says so. */
export function classifyErrorFrame(cluster: Cluster, error: NonNullable<WireError>): UpstreamError {
  const message = getErrorMessage(error);
  const { code, status, type } = typeof error === "string" ? {} : error;
  const isClientError = type === "invalid_request_error" || OVERFLOW.test(message) || INVALID_PARAMETER.test(message);
  const namedStatus = [code, status].find((value) => typeof value === "number");
  return classifyUpstreamError(cluster, namedStatus ?? (isClientError ? 400 : 500), message);
}

export async function classifyErrorResponse(cluster: Cluster, response: Response): Promise<UpstreamError> {
  let message = "";
  try {
    const text = await readErrorBody(response);
    // With prefill and decode workers, a router sends a streaming request's error as an SSE event. One router
    // single-quotes the `error` key.
    message = getErrorMessage(JSON.parse(text.replace(/^data: \{["']error["']/, '{"error"')));
  } catch {}
  return classifyUpstreamError(cluster, response.status, message);
}

/** Returns an empty string, and cancels the body, if it exceeds `MAX_ERROR_BODY_BYTES`. */
async function readErrorBody({ body }: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of body ?? []) {
    byteCount += chunk.length;
    if (byteCount > MAX_ERROR_BODY_BYTES) return "";
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
