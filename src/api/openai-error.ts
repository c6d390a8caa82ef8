import type { ErrorKind, GatewayError } from "../core/errors.ts";
import type { JsonObject } from "../core/json/value.ts";

const ERROR_TYPES: Record<ErrorKind, [type: string, code: string | null]> = {
  "bad-request": ["invalid_request_error", null],
  "context-overflow": ["invalid_request_error", "context_length_exceeded"],
  unauthorized: ["invalid_request_error", "invalid_api_key"],
  forbidden: ["permission_error", "permission_denied"],
  conflict: ["invalid_request_error", "conflict"],
  "not-found": ["invalid_request_error", "unknown_url"],
  "model-not-found": ["invalid_request_error", "model_not_found"],
  "upload-too-slow": ["invalid_request_error", "request_timeout"],
  "too-large": ["invalid_request_error", "request_too_large"],
  "rate-limited": ["rate_limit_error", "rate_limit_exceeded"],
  "quota-spent": ["insufficient_quota", "insufficient_quota"],
  "client-left": ["invalid_request_error", null],
  internal: ["server_error", null],
  "broken-stream": ["server_error", "stream_interrupted"],
  "invalid-output": ["server_error", "invalid_output"],
  unavailable: ["server_error", "server_is_overloaded"],
};

export function encodeOpenAiError({ kind, message, details }: GatewayError): JsonObject {
  const [type, code] = ERROR_TYPES[kind];
  return { error: { message, type, param: details.param ?? null, code } };
}
