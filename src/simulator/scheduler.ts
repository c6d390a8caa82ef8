import { setTimeout as sleep } from "node:timers/promises";
import type { FinishReason, MockGeneration, RecordedCall, StreamEnd, StreamFault } from "./mock-response.ts";
import { getTokenId, tokenize } from "./tokenizer.ts";

/** The tokens of one frame. Only the last step has an `end`. */
export interface Step {
  tokens: string[];
  end?: FinishReason | StreamFault;
}

const DEFAULT_MAX_NEW_TOKENS = 128;
export const ABORTED: FinishReason = { type: "abort", message: "Aborted", status_code: null, err_type: null };

/** Paces the output tokens and batches them as SGLang does: the first alone, then `stream_interval` per frame. */
export async function* scheduleSteps(
  call: RecordedCall,
  generation: MockGeneration,
  endOfTurn: string,
): AsyncGenerator<Step> {
  const { output = [], end = "stop", after, firstTokenMs = 0, tokenMs = 0 } = generation;
  const { max_new_tokens: limit = DEFAULT_MAX_NEW_TOKENS, stream_interval: interval = 1 } = call.sampling;
  const firstTokenDeadline = performance.now() + firstTokenMs;
  let tokens: string[] = [];

  if (limit === 0) return yield buildLastStep(call, [], "length", endOfTurn);
  for await (const token of typeof output === "string" ? tokenize(output) : output) {
    if (call.sent === after) break;
    // Each token has an absolute deadline, so that timer delays do not accumulate.
    const delayMs = firstTokenDeadline + call.sent * tokenMs - performance.now();
    if (delayMs > 0) await sleep(delayMs, undefined, { ref: false });
    if (!call.open) return;
    tokens.push(token);
    if (++call.sent === limit) return yield buildLastStep(call, tokens, "length", endOfTurn);
    if (call.sent === 1 || tokens.length >= interval) {
      yield { tokens };
      tokens = [];
    }
  }
  yield buildLastStep(call, tokens, end, endOfTurn);
}

function buildLastStep(call: RecordedCall, tokens: string[], end: StreamEnd, endOfTurn: string): Step {
  switch (end) {
    case "stop":
      call.sent++;
      return { tokens: [...tokens, endOfTurn], end: { type: "stop", matched: getTokenId(endOfTurn) } };
    case "length":
      return { tokens, end: { type: "length", length: call.sent } };
    case "abort":
      return { tokens, end: { type: "abort", message: "Abort in waiting queue" } };
    default:
      return { tokens, end };
  }
}
