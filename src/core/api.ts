import type { Conversation } from "./conversation.ts";
import type { GatewayError } from "./errors.ts";
import type { Event, Usage } from "./events.ts";
import type { Json, JsonObject } from "./json/value.ts";
import type { ReasoningCipher } from "./reasoning-cipher.ts";

/** A client-facing wire format: everything that differs between the APIs. */
export interface Api {
  /** The API's name in logs and metrics. */
  name: string;
  /** The header from which the API's SDKs read the request id, if it is not `x-request-id`. */
  requestIdHeader?: string;
  decode(body: Json, cipher: ReasoningCipher): { conversation: Conversation; encoder: ResponseEncoder };
  buildErrorBody(error: GatewayError, requestId: string): JsonObject;
}

/** Encodes one response. It outlives the request body, so it must not retain any of the request's text. */
export interface ResponseEncoder {
  /** Returns the server-sent events for one choice's `events` since the last call. */
  encodeEvents(choice: number, events: Event[]): string;
  /** Returns a keep-alive message that resets the idle timeout of this API's clients. */
  encodeHeartbeat(): string;
  encodeStreamEnd(usage: Usage): string;
  encodeStreamError(error: GatewayError): string;
  /** Returns the non-streaming body, built from each choice's events. */
  encodeNonStreaming(choices: Event[][], usage: Usage): string;
}
