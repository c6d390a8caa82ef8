import type { Dialect } from "./dialect.ts";
import type { SplitOptions } from "./options.ts";
import { Splitter } from "./splitter.ts";

/**
 * Removes the framing and markup after the last reasoning text. The last text that `output` emits must be reasoning.
 */
export function trimAfterReasoning(dialect: Dialect, options: SplitOptions, output: string): string {
  let length = 0;
  let reasoningEnd = 0;
  const splitter = new Splitter(dialect, options, () => {
    reasoningEnd = length;
  });
  for (const character of output) {
    const wasReasoning = splitter.isReasoning;
    length += character.length;
    splitter.push(character);
    if (splitter.isReasoning && !wasReasoning) reasoningEnd = length;
  }
  return output.slice(0, reasoningEnd);
}
