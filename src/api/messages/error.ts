import type { ErrorKind, GatewayError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json/value.ts";

const ERROR_TYPES: Record<ErrorKind, string> = {
  "bad-request": "invalid_request_error",
  "context-overflow": "invalid_request_error",
  unauthorized: "authentication_error",
  forbidden: "permission_error",
  conflict: "conflict_error",
  "not-found": "not_found_error",
  "model-not-found": "not_found_error",
  "upload-too-slow": "invalid_request_error",
  "too-large": "request_too_large",
  "rate-limited": "rate_limit_error",
  "quota-spent": "rate_limit_error",
  "client-left": "invalid_request_error",
  internal: "api_error",
  "broken-stream": "api_error",
  "invalid-output": "api_error",
  unavailable: "overloaded_error",
};

export function encodeAnthropicError({ kind, message }: GatewayError, requestId?: string): JsonObject {
  // Claude Code matches this prefix, compacts the conversation and retries.
  const prefix = kind === "context-overflow" ? "prompt is too long: " : "";
  return {
    type: "error",
    error: { type: ERROR_TYPES[kind], message: prefix + message },
    request_id: requestId ?? null,
  };
}
