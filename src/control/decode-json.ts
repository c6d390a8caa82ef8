import { createBadRequestError } from "../core/errors.ts";

/**
 * Uses `JSON.parse`, because the gateway's lossless parser would not return a price of `0.50` as a plain number.
 * An empty body decodes to an empty object.
 */
export function decodeJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes) || "{}");
  } catch (error) {
    throw createBadRequestError(undefined, `The request body is not valid JSON: ${(error as Error).message}`);
  }
}
