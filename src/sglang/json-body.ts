import { Buffer } from "node:buffer";

const utf8 = new TextEncoder();
const CLOSING_BRACE = utf8.encode("}");
const QUOTE = utf8.encode('"');
const SLICE_LENGTH = 1024 * 1024;

/** Serializes `value` as JSON in UTF-8. */
export function encodeJson(value: unknown): Uint8Array {
  if (typeof value === "string" && value.length > SLICE_LENGTH) return encodeInSlices(value);
  return utf8.encode(JSON.stringify(value));
}

/**
 * Avoids a second full-size string. A surrogate pair that spans two slices becomes two escapes, which is valid JSON.
 */
function encodeInSlices(text: string): Uint8Array {
  const parts: Uint8Array[] = [QUOTE];
  for (let offset = 0; offset < text.length; offset += SLICE_LENGTH) {
    parts.push(encodeJson(text.slice(offset, offset + SLICE_LENGTH)).subarray(1, -1));
  }
  return Buffer.concat([...parts, QUOTE]);
}

export function decodeJson<Value>(bytes: Uint8Array): Value {
  return JSON.parse(new TextDecoder().decode(bytes));
}

/** Builds a JSON object from `fields`, which must not be empty, and the already serialized values in `encoded`. */
export function buildJsonBody(fields: object, encoded: Record<string, Uint8Array | undefined>): Uint8Array {
  const parts: Uint8Array[] = [];
  let prefix = JSON.stringify(fields).slice(0, -"}".length);
  for (const [name, value] of Object.entries(encoded)) {
    if (!value) continue;
    parts.push(utf8.encode(`${prefix},"${name}":`), value);
    prefix = "";
  }
  return Buffer.concat([...parts, CLOSING_BRACE]);
}
