// What a choice does after each generation. The table in docs/routing.md is this function.
import type { UpstreamError } from "../../sglang/upstream-error.ts";

/** Shorter output is quick to generate again, which also avoids retokenizing it. */
const MIN_CONTINUED_TOKENS = 256;

/**
 * - `done`: the choice is complete.
 * - `truncate`: it ends here, with `length`.
 * - `endReasoning`: close the reasoning, and generate the answer on the same cluster.
 * - `reduceMaxTokens`: send the same request to the same cluster, with the output limit that fits its context.
 * - `retry`: send the same request to the next cluster.
 * - `restart`: discard the output, and send the original request to the next cluster.
 * - `continue`: send the prompt plus the output so far to the next cluster.
 * - `fail`: the response ends with an error.
 */
export type NextStep =
  "done" | "truncate" | "endReasoning" | "reduceMaxTokens" | "retry" | "restart" | "continue" | "fail";

export interface ChoiceState {
  /** The generation's prompt included earlier output. */
  isContinuation: boolean;
  /** The client did not choose this output limit, and it was not already reduced for this cluster. */
  canReduceMaxTokens: boolean;
  isPromptEvicted: boolean;
  /** The generation produced at least one frame. */
  hasReceivedFrame: boolean;
  completionTokens: number;
  /** The thinking budget is spent, or the reasoning loops. */
  mustEndReasoning: boolean;
  /** The client has received none of this choice's output. */
  canRestart: boolean;
  /** A prompt can be built that resumes exactly where the output stopped. */
  canContinue: boolean;
}

/** `error` is undefined if the generation finished, or if the gateway stopped it. */
export function decideNextStep(
  state: ChoiceState,
  error: Pick<UpstreamError, "kind" | "availableOutputTokens"> | undefined,
): NextStep {
  if (!error) {
    if (!state.mustEndReasoning) return "done";
    return state.canContinue ? "endReasoning" : "truncate";
  }
  if (error.availableOutputTokens > 0 && state.canReduceMaxTokens)
    return state.isPromptEvicted ? "fail" : "reduceMaxTokens";
  // The output itself filled the context if this is a continuation. Otherwise every cluster would reject the request.
  if (error.kind === "overflow") return state.isContinuation ? "truncate" : "fail";
  if (error.kind === "rejected" && !state.isContinuation) return "fail";
  if (state.isPromptEvicted) return "fail";
  if (!state.hasReceivedFrame) return "retry";
  if (state.canRestart && state.completionTokens < MIN_CONTINUED_TOKENS) return "restart";
  if (state.canContinue) return "continue";
  return state.canRestart ? "restart" : "fail";
}
