// The memory that a request's parts take in V8, as measured by bench/memory.
import { ExactNumber, type Json } from "../../core/json/value.ts";
import type { EncodedPrompt } from "../../sglang/encoded-prompt.ts";

/** Two strings are alive at once, at two bytes a character: the body and its values, then these and the prompt. */
export const BYTES_PER_BODY_BYTE = 4;
/** A JSON value, with what the decoder and the family build from it. */
export const BYTES_PER_JSON_VALUE = 80;
/** The `chat` transport's messages are encoded in addition to the prompt. */
export const BYTES_PER_CHAT_CHARACTER = 5;
/** A downloaded image is encoded in base64, and then treated as part of the body. */
export const BYTES_PER_DOWNLOADED_BYTE = 6;
/** An unstreamed response is buffered whole, and copied when it is encoded. */
export const BYTES_PER_BUFFERED_TOKEN = 36;

/** To continue a prompt, it is decoded, extended and encoded again. */
const BYTES_PER_CONTINUED_BYTE = 5;
/** To count a prompt's tokens, their ids are received as JSON text and parsed. */
const BYTES_PER_COUNTED_BYTE = 3;
const BYTES_PER_SCHEMA_VALUE = 32;
const BYTES_PER_CHOICE = 16 * 1024;

/** The upstream request's body, and the token ids that a segmented prompt must fetch first. */
export function estimateSendingBytes(prompt: EncodedPrompt): number {
  return prompt.bytes * (prompt.isSegmented ? 2 : 1);
}

/** Building a continuation's prompt. Its images are reused as they are. */
export function estimateContinuationBytes({ bytes, images }: EncodedPrompt): number {
  const imageBytes = images?.length ?? 0;
  return (bytes - imageBytes) * BYTES_PER_CONTINUED_BYTE + imageBytes;
}

export function estimateCountingBytes(prompt: EncodedPrompt): number {
  return prompt.bytes * (1 + BYTES_PER_COUNTED_BYTE) + estimateSendingBytes(prompt);
}

/** What a response needs until it ends: each choice's state, the grammar, and the schemas for parsing and validation. */
export function estimatePinnedBytes(choiceCount: number, grammar = "", schemas: (Json | undefined)[]): number {
  const schemaBytes = schemas.reduce<number>((sum, schema) => sum + estimateJsonBytes(schema), 0);
  return choiceCount * BYTES_PER_CHOICE + 2 * grammar.length + schemaBytes;
}

function estimateJsonBytes(value: Json | undefined): number {
  if (typeof value === "string") return BYTES_PER_SCHEMA_VALUE + value.length;
  let bytes = BYTES_PER_SCHEMA_VALUE;
  if (Array.isArray(value)) for (const item of value) bytes += estimateJsonBytes(item);
  else if (typeof value === "object" && value !== null && !(value instanceof ExactNumber))
    for (const key in value) bytes += key.length + estimateJsonBytes(value[key]);
  return bytes;
}
