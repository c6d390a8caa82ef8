import type { GatewayError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json/value.ts";
import { encodeOpenAiError } from "../openai-error.ts";

/**
 * Errors raised after decoding use Chat Completions parameter names, which are translated here. The index is dropped,
 * because message indices do not match `input` indices.
 */
export function encodeResponsesError(cause: GatewayError): { error: JsonObject } {
  const error = encodeOpenAiError(cause).error as JsonObject;
  const { param } = cause.details;
  if (param?.startsWith("messages")) error.param = "input";
  if (param === "response_format") error.param = "text.format";
  return { error };
}
