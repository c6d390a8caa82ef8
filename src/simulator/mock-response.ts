import type { IncomingHttpHeaders } from "node:http";
import type { GenerateBody, SamplingParams } from "./generate-request.ts";

/** One generation request that the simulator received. */
export interface RecordedCall {
  /** The request's URL path. */
  readonly path: string;
  /** The JSON request body. For routes other than `/generate`, it also has the equivalent `/generate` fields. */
  readonly body: GenerateBody;
  readonly sampling: SamplingParams;
  readonly headers: IncomingHttpHeaders;
  /** The prompt text, decoded if it was sent as `input_ids`. */
  readonly prompt: string;
  readonly promptTokens: number;
  /** The special tokens in the tokenized prompt, in order. */
  readonly specialTokens: string[];
  /** Tokens generated so far. As in SGLang, the end-of-turn token counts. */
  sent: number;
  /** False once the response has ended or the client has disconnected. */
  open: boolean;
  /** Resolves when `open` becomes false. */
  readonly closed: Promise<void>;
}

/** The simulator's response to one call. */
export type MockResponse = MockGeneration | HttpError | ErrorFrame;

export interface MockGeneration {
  /** Raw text, which the simulator tokenizes, or a sequence of tokens. */
  output?: string | Iterable<string> | AsyncIterable<string>;
  /** Defaults to `"stop"`. Reaching `max_new_tokens` first gives `"length"`. */
  end?: StreamEnd;
  /** Applies `end` after this many tokens, even if `output` has more. */
  after?: number;
  firstTokenMs?: number;
  /** The delay between tokens. */
  tokenMs?: number;
  /** Buffers all frames until the end, then sends one HTTP chunk per frame ("burst") or one in total ("packed"). */
  backlog?: "burst" | "packed";
  cachedTokens?: number;
}

/** `"abort"` simulates an abort after the request was retracted to the queue: the last frame repeats all the text. */
export type StreamEnd = "stop" | "length" | "abort" | FinishReason | StreamFault;

/** Ends a response without a finish reason: a TCP reset, an indefinite stall, or a clean end of the body. */
export type StreamFault = "reset" | "stall" | "eof";

/** SGLang's `finish_reason`. */
export type FinishReason = { type: "stop"; matched: number | string } | { type: "length"; length: number } | Abort;

interface Abort {
  type: "abort";
  message: string;
  status_code?: number | null;
  /** Omitted only if the request was aborted in the waiting queue. */
  err_type?: string | null;
}

interface HttpError {
  status: number;
  body?: unknown;
}

/** A validation error from SGLang's HTTP server: an error frame with HTTP 200 when streaming, otherwise a 400. */
interface ErrorFrame {
  error: string;
}

export const QUEUE_FULL: MockGeneration = {
  end: { type: "abort", status_code: 503, message: "The request queue is full." },
};

/** An error from the scheduler, which is how SGLang reports an invalid grammar. */
export function buildSchedulerError(message: string): MockGeneration {
  return { end: { type: "abort", message, status_code: 400, err_type: "BadRequestError" } };
}
