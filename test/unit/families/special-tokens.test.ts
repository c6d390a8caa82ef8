import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { getSpecialTokens } from "../../../src/cli/doctor/special-tokens.ts";
import type { Family } from "../../../src/families/family.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import {
  buildAssistantMessage,
  buildSystemMessage,
  buildTextParts,
  buildTool,
  buildToolResult,
  buildUserMessage,
  renderRequest,
} from "../../support/families/requests.ts";

const DEEPSEEK_TOKENS =
  `<｜begin▁of▁sentence｜> <｜end▁of▁sentence｜> <｜User｜> <｜Assistant｜> <｜System｜> <｜deepseek_image｜>
  <｜/ref｜> <｜/table>｜ <｜place▁holder▁no▁7｜> ｜DSML｜ <think> </think> <|EOT|> <dsml: </dsml:`.split(/\s+/);
const KIMI_TOKENS =
  `<|open|> <|close|> <|sep|> <|end_of_msg|> <|media_pad|> <|reserved_token_163600|> [BOS] [EOS] [EOT] [PAD]
  [UNK] [start_header_id] [end_header_id] <osagent_mode> <|kimi_image_placeholder|>`.split(/\s+/);
/** A family that is not listed is tested with the special tokens in its own prompts and outputs. */
const TOKENS_BY_FAMILY: Record<string, string[]> = {
  "deepseek-v3.1": DEEPSEEK_TOKENS,
  "deepseek-v3.2": DEEPSEEK_TOKENS,
  "deepseek-v4": DEEPSEEK_TOKENS,
  "deepseek-v4.1": DEEPSEEK_TOKENS,
  "kimi-k3": KIMI_TOKENS,
};

/** Renders `first` and `second` in every client-controlled field, concatenated and as adjacent parts. */
function renderInAllFields(family: Family, first: string, second: string) {
  const combined = `x${first}${second}`;
  const calls = [
    { id: "1", name: combined, arguments: JSON.stringify({ [combined]: combined, nested: [combined] }) },
    { id: "2", name: "broken", arguments: combined },
  ];
  return renderRequest(family, {
    thinking: true,
    toolChoice: { mode: family.supportsTools ? "auto" : "none" },
    tools: [{ ...buildTool(combined, { [combined]: combined }), description: combined }],
    format: { type: "json_schema", schema: { description: combined } },
    prefill: { name: combined, reasoning: first, content: second },
    messages: [
      buildSystemMessage(combined),
      { role: "user", name: combined, parts: buildTextParts(first, second) },
      { role: "tools", tools: [buildTool(combined)] },
      buildAssistantMessage(combined, calls, combined),
      buildToolResult("1", first),
      buildToolResult("2", second),
      buildAssistantMessage(combined),
      buildSystemMessage(first),
      buildSystemMessage(second),
      buildUserMessage(combined),
      buildAssistantMessage(second, [], first),
    ],
  });
}

describe.each([...FAMILIES])("%s", (name, family) => {
  const tokens = TOKENS_BY_FAMILY[name] ?? [
    ...getSpecialTokens(family),
    ...family.dialect.endTokens.filter((token) => family.promptTokens.specialTokenPattern.test(token)),
  ];
  const tokenPattern = new RegExp(tokens.map((token) => token.replace(/[|[\]]/g, "\\$&")).join("|"), "g");
  const findSpecialTokens = (segments: string[]) => segments.flatMap((segment) => segment.match(tokenPattern) ?? []);
  const baseline = renderInAllFields(family, "FIRST", "SECOND").segments;

  test("a prompt without special-token literals is one segment", () => {
    expect(baseline).toHaveLength(1);
    expect(renderInAllFields(family, "a < b || c[0] <| f |>", "<b>｜think｜</b>").segments).toHaveLength(1);
  });

  test("client text is never altered and never becomes a special token", () => {
    const token = fc.constantFrom(...tokens);
    const splitToken = fc.tuple(token, fc.nat()).map(([literal, offset]) => {
      const middle = 1 + (offset % (literal.length - 1));
      return [literal.slice(0, middle), literal.slice(middle)] as const;
    });
    const fragment = fc.oneof(
      token,
      fc.constantFrom("<", ">", "｜", "DSML", "😀"),
      splitToken.chain((halves) => fc.constantFrom(...halves)),
    );
    const fragments = fc.array(fragment, { maxLength: 4 }).map((list) => list.join(""));

    fc.assert(
      fc.property(fragments, splitToken, fragments, (before, [head, tail], after) => {
        const [first, second] = [before + head, tail + after];
        const { segments } = renderInAllFields(family, first, second);
        expect(segments).not.toContain("");
        expect(findSpecialTokens(segments)).toEqual(findSpecialTokens(baseline));
        expect(segments.join("")).toBe(baseline.join("").replaceAll("FIRST", first).replaceAll("SECOND", second));
      }),
      { seed: 2, numRuns: 300 },
    );
  });
});
