/** Lets the fake model continue a prompt that ends with its own partial output. */
import type { PromptDelimiters } from "./prompt-delimiters.ts";

/**
 * Returns the offsets in `prompt` at which the output may start, in ascending order. The output may itself contain one
 * generation prompt suffix, so the last two occurrences are candidates.
 */
export function findOutputStarts(prompt: string, { thinkingSuffix, nonThinkingSuffix }: PromptDelimiters): number[] {
  const starts = [thinkingSuffix, nonThinkingSuffix].flatMap((suffix) => {
    const last = prompt.lastIndexOf(suffix);
    return [prompt.lastIndexOf(suffix, last - 1), last]
      .filter((offset) => offset >= 0)
      .map((offset) => offset + suffix.length);
  });
  return [...new Set(starts)].sort((a, b) => a - b);
}

/** The output that the model would generate, and its answer if the gateway forces the end of reasoning. */
export interface PlannedOutput {
  fullOutput: string;
  forcedAnswer: string;
}

/** Returns the rest of the planned output, or undefined if `partialOutput` is not a prefix of it. */
export function getRemainingOutput(
  partialOutput: string,
  { fullOutput, forcedAnswer }: PlannedOutput,
  endReasoning: string,
): string | undefined {
  if (fullOutput.startsWith(partialOutput)) return fullOutput.slice(partialOutput.length);
  const offset = partialOutput.indexOf(endReasoning);
  const partialAnswer = partialOutput.slice(offset + endReasoning.length);
  const wasReasoningForced =
    offset >= 0 && fullOutput.startsWith(partialOutput.slice(0, offset)) && forcedAnswer.startsWith(partialAnswer);
  return wasReasoningForced ? forcedAnswer.slice(partialAnswer.length) : undefined;
}
