// Limits on the costs that grow with the number of choices (`n`).

import type { Conversation } from "../core/conversation.ts";
import { GatewayError } from "../core/errors.ts";
import { formatNumber } from "../core/format.ts";
import { assertWithinLimit, getLimitFactor } from "../core/request-limits.ts";
import { getUtf8Length } from "../core/utf8.ts";
import type { Prompt } from "../families/family.ts";

const MAX_ALTERNATIVES_PER_STEP = 80;
/** Each choice builds an automaton with a node for each character. */
const MAX_STOP_CHARACTERS = 32_000;
/** A response that retains its output buffers every log probability, and encodes them all in one synchronous step. */
const MAX_BUFFERED_LOGPROBS = 64_000;
/** Each choice sends its own copy of the prompt, the images and the grammar. */
const BASE_UPSTREAM_BYTES = 10 * 1024 * 1024;

export function validateOutputCost({ choices, logprobs = 0, stop, rawPrompt }: Conversation): void {
  const param = rawPrompt === undefined ? "top_logprobs" : "logprobs";
  assertWithinLimit(param, `alternatives per step (n × ${param})`, choices * logprobs, MAX_ALTERNATIVES_PER_STEP);
  const stopLength = stop.reduce((sum, text) => sum + text.length, 0);
  assertWithinLimit(
    "stop",
    "characters over all choices (n × total length)",
    choices * stopLength,
    MAX_STOP_CHARACTERS,
  );
}

export function validateFanOut(choices: number, { segments, images }: Prompt, grammar = ""): void {
  if (choices === 1) return;
  const byteCount = [...segments, ...images, grammar].reduce((sum, text) => sum + getUtf8Length(text), 0);
  const limit = Math.round(BASE_UPSTREAM_BYTES * getLimitFactor(byteCount));
  if (choices * byteCount <= limit) return;
  const message = `n: ${choices} choices send ${formatNumber(choices * byteCount)} bytes of prompt; the limit is ${formatNumber(limit)}.`;
  throw new GatewayError("too-large", message, { param: "n" });
}

/** The maximum number of output tokens per choice, given the log probabilities that the response must buffer. */
export function getMaxBufferedTokens({ choices, logprobs, stream, retainsOutput }: Conversation): number {
  if (logprobs === undefined || (stream && !retainsOutput)) return Number.POSITIVE_INFINITY;
  return Math.floor(MAX_BUFFERED_LOGPROBS / (choices * (logprobs + 1)));
}
