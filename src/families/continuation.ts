import type { Family } from "./family.ts";
import { PromptWriter } from "./prompt-writer.ts";

const SAMPLE_OUTPUT = { reasoning: "a", content: "b", calls: [{ name: "f", arguments: '{"c":"d"}' }] };

/**
 * Segments a model's `output` like `Prompt.segments`, for appending to a continuation prompt. The family's own markup
 * stays special tokens. Any other special-token literal was copied from client text, and must stay plain text.
 */
export function segmentOutput(family: Family, specialTokenPattern: RegExp, output: string): string[] {
  const { markers, endTokens } = family.dialect;
  const markerLiterals = markers.flatMap((marker) => marker.literals);
  const markup = [family.renderAssistantOutput(SAMPLE_OUTPUT, true), ...markerLiterals].join("\n");
  const writer = new PromptWriter({ ...family.promptTokens, specialTokenPattern });
  let offset = 0;
  for (const { 0: token, index } of output.matchAll(new RegExp(specialTokenPattern, "g"))) {
    // A generated end token would have ended the output, so one that appears here is a literal.
    if (markup.includes(token) && !endTokens.includes(token)) continue;
    writer.writeMarkup(output.slice(offset, index)).writeText(token);
    offset = index + token.length;
  }
  return writer.writeMarkup(output.slice(offset)).finish({ channel: "content", midText: true }).segments;
}
