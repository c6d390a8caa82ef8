import { describe, expect, test } from "vitest";
import { getFamily } from "../../../src/families/registry.ts";
import { tokenize } from "../../../src/simulator/tokenizer.ts";
import { families, toolFamilies } from "../../support/families.ts";
import { buildCityTool, CITY_SCHEMA } from "../../support/fixtures.ts";
import { renderModelOutput } from "../../support/mock-responses.ts";
import { renderPartialReasoning, streamWithUsage, THINKING, useMultiClusterGateway } from "./harness.ts";

const CONCURRENCY = 24;
const LARGE_FRAMES = { streamInterval: 1024 };
const { user, mockRequest } = await useMultiClusterGateway(
  Object.fromEntries(
    families.flatMap((family) => [
      [family, { family }],
      [`${family}-coarse`, { family, clusters: [LARGE_FRAMES, LARGE_FRAMES] }],
    ]),
  ),
);

const reasoning = "Hm <\n\nso";
const content = "Hi 🌍\n!";
const calls = ["Å", "b"].map((city) => ({ name: "f", arguments: JSON.stringify({ city }) }));

/** Runs `check` for each count of tokens from one to all. */
async function checkEveryPosition(tokens: string[], check: (after: number) => Promise<void>) {
  for (let start = 1; start <= tokens.length; start += CONCURRENCY)
    await Promise.all(tokens.slice(start - 1, start - 1 + CONCURRENCY).map((_, index) => check(start + index)));
}

/** Mocks a cluster that fails after `after` tokens, and a second that continues from the end of its prompt. */
function mockFailureAfter(tokens: string[], after: number) {
  return mockRequest({ output: tokens, after, end: "eof", backlog: "packed" }, (suffix) => {
    const resumeIndex = tokens.findLastIndex((_, index) => tokens.slice(0, index).join("").length <= suffix.length);
    return { output: suffix === tokens.join("") ? [] : tokens.slice(resumeIndex), backlog: "packed" };
  });
}

describe.each(families)("%s, with its cluster killed at every position", (family) => {
  const hasTools = toolFamilies.includes(family);
  const request = { ...THINKING, tools: hasTools ? [buildCityTool("f")] : undefined };

  /** Returns the unbroken result. `usageOverrides` replaces the parts of the usage that are not compared. */
  async function expectSameAsUnbroken(model: string, tokens: string[], usageOverrides: object = {}) {
    const sendRequest = async ({ messages }: { messages: object[] }) => {
      const { result, usage } = await streamWithUsage(user, { model, messages, ...request });
      return { result, usage: { ...usage, ...usageOverrides } };
    };
    const unbroken = await sendRequest(mockRequest({ output: tokens }));
    await checkEveryPosition(tokens, async (after) => {
      const broken = mockFailureAfter(tokens, after);
      const head = tokens.slice(0, after).join("");
      expect(await sendRequest(broken), head).toEqual(unbroken);
      // A response restarts if none of it was sent to the client.
      expect(broken.getPromptSuffix()).toBe(head.includes(reasoning[0]) ? head : "");
    });
    return unbroken.result;
  }

  test("gives the same answer and usage", async () => {
    const result = await expectSameAsUnbroken(family, tokenize(renderModelOutput(family, { reasoning, content })));
    expect(result).toEqual({ reasoning, content, calls: [], finish: "stop" });
  });

  test("gives the same calls, also from inside a marker", async () => {
    const turn = { reasoning, content, calls: hasTools ? calls : [] };
    // Few frames keep this quick, but within a frame the reasoning's share of the tokens is an estimate.
    const usageOverrides = { completion_tokens_details: undefined };
    const result = await expectSameAsUnbroken(`${family}-coarse`, [...renderModelOutput(family, turn)], usageOverrides);
    expect(result).toMatchObject({ reasoning, content });
    expect(result.calls.map((call) => JSON.parse(call.arguments).city)).toEqual(hasTools ? ["Å", "b"] : []);
  });

  test("keeps a constraint until the answer has begun", async () => {
    const format = { type: "json_schema", json_schema: { name: "city", schema: CITY_SCHEMA } };
    const turn = { reasoning: "Hm\n\nso", content: '{"city":"Oslo"}' };
    const output = renderModelOutput(family, turn);
    const tokens = [...output];
    const [start, end] = [output.indexOf("Hm") + 1, output.indexOf(turn.content)];
    await checkEveryPosition(tokens.slice(start - 1, end), async (offset) => {
      const { messages, calls, getPromptSuffix } = mockFailureAfter(tokens, start - 1 + offset);
      const result = await user.stream({ model: `${family}-coarse`, messages, ...THINKING, response_format: format });
      expect(result).toMatchObject(turn);
      // The continuation's grammar starts inside the reasoning, so the prompt must hold no part of the end marker.
      expect(renderPartialReasoning(family, turn.reasoning).slice(0, getPromptSuffix().length)).toBe(getPromptSuffix());
      const [reasoningTag] = JSON.parse(calls[1].sampling.structural_tag as string).format.elements;
      expect(reasoningTag).toMatchObject({ type: "tag", begin: "" });
      expect(getFamily(family).endReasoning).toContain(reasoningTag.end);
      expect(calls[1].sampling.structural_tag).toContain('"city"');
    });
  });
});
