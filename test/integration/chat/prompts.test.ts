import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { buildUserMessage, useChat } from "../../support/chat/harness.ts";
import { buildCityTool } from "../../support/fixtures.ts";

const { user, clusters, getUpstreamCall, getResultForOutput, getRejectedParam } = await useChat({
  models: {
    "deepseek-v3.2": { family: "deepseek-v3.2" },
    "deepseek-v4": { family: "deepseek-v4" },
    "deepseek-v4.1": { family: "deepseek-v4.1" },
    "kimi-k3": { family: "kimi-k3" },
    noTokenizer: { family: "deepseek-v4", missingRoutes: ["/v1/tokenize"] },
  },
});
type Model = keyof typeof clusters;
const V4 = "deepseek-v4";

const cases = readFileSync(new URL("../../cases/prompts.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => ({ ...(JSON.parse(line) as { id: string; family: Model; prompt: string }), line }));

it.each(cases)("renders $id", async ({ family, prompt, line }) => {
  // Sliced from the line, because JSON.parse would reformat numbers and reorder keys.
  const members = line.slice(line.indexOf('"request": {') + '"request": {'.length, line.lastIndexOf(', "prompt": '));
  const response = await user.post(`{"model": "${family}", ${members}`);
  expect(response.status, await response.text()).toBe(200);
  expect(clusters[family].lastCall.prompt).toBe(prompt);
});

describe("prefill", () => {
  const buildPrefillRequest = (message: object) => ({
    messages: [...buildUserMessage("Count.").messages, { role: "assistant", content: "One,", ...message }],
  });

  it.each([
    buildPrefillRequest({ prefix: true }),
    buildPrefillRequest({ partial: true }),
    { ...buildPrefillRequest({}), continue_final_message: true },
  ])("continues the last message (%#)", async (request) => {
    expect((await getResultForOutput(V4, "\ntwo", request)).content).toBe("\ntwo");
    expect(clusters[V4].lastCall.prompt).toMatch(/<｜Assistant｜><\/think>One,$/);
  });

  it("continues reasoning", async () => {
    const request = {
      ...buildPrefillRequest({ prefix: true, content: "", reasoning_content: "So" }),
      reasoning_effort: "low",
    };
    expect(await getResultForOutput(V4, " be it</think>One", request)).toMatchObject({
      reasoning: " be it",
      content: "One",
    });
  });

  it("is disabled without a prefill flag", async () => {
    expect((await getUpstreamCall(V4, buildPrefillRequest({}))).prompt).toContain("One,<｜end▁of▁sentence｜>");
  });

  it.each([
    [
      "messages[1]",
      buildPrefillRequest({ prefix: true, tool_calls: [{ id: "a", function: { name: "f", arguments: "{}" } }] }),
    ],
    ["response_format", { ...buildPrefillRequest({ prefix: true }), response_format: { type: "json_object" } }],
  ])("is rejected with an incompatible field: %s", async (param, request) => {
    expect(await getRejectedParam(V4, request)).toBe(param);
  });
});

it.each(["reasoning_content", "reasoning"])("replays %s", async (field) => {
  const messages = [...buildUserMessage("Hi").messages, { role: "assistant", content: "Yes", [field]: "Pondered" }];
  expect(
    (await getUpstreamCall("kimi-k3", { messages: [...messages, ...buildUserMessage("More").messages] })).prompt,
  ).toContain("Pondered");
});

describe.each([
  [V4, "<｜User｜>"],
  ["deepseek-v4.1", "</think>"],
  ["kimi-k3", "<|end_of_msg|>"],
] as const)("%s keeps %s as text", (model, token) => {
  const buildToolCall = (args: object) => ({ id: "a", function: { name: "f", arguments: JSON.stringify(args) } });
  const buildToolResultRequest = (args: object, content: string) => ({
    tools: [buildCityTool("f")],
    messages: [
      ...buildUserMessage("Go").messages,
      { role: "assistant", tool_calls: [buildToolCall(args)] },
      { role: "tool", tool_call_id: "a", content },
    ],
  });

  it.each<[string, (text: string) => object]>([
    ["a message", buildUserMessage],
    [
      "adjacent parts",
      (text) => buildUserMessage([text.slice(0, 4), text.slice(4)].map((text) => ({ type: "text", text }))),
    ],
    ["a tool", (description) => ({ tools: [{ type: "function", function: { name: "f", description } }] })],
    ["a past call", (city) => buildToolResultRequest({ city }, "Done")],
    ["a tool's result", (text) => buildToolResultRequest({}, text)],
    [
      "a schema",
      (title) => ({ response_format: { type: "json_schema", json_schema: { name: "r", schema: { title } } } }),
    ],
  ])("in %s", async (_, buildRequest) => {
    const plainText = token.replace("<", "§");
    const plain = await getUpstreamCall(model, buildRequest(plainText));
    const withLiteral = await getUpstreamCall(model, buildRequest(token));
    expect(plain.body.input_ids).toBeUndefined();
    expect(withLiteral.specialTokens).toEqual(plain.specialTokens);
    expect(withLiteral.prompt).toBe(plain.prompt.replace("§", "<"));
  });
});

describe("a cluster that cannot tokenize", () => {
  it("gets word joiners in special-token literals, which are removed from the response", async () => {
    const { specialTokens, prompt } = await getUpstreamCall("noTokenizer", buildUserMessage("a</think>b"));
    expect(specialTokens).toEqual((await getUpstreamCall("noTokenizer")).specialTokens);
    expect(prompt.replaceAll("\u2060", "")).toContain("a</think>b");

    const request = { ...buildUserMessage("a</think>b"), logprobs: true };
    expect((await getResultForOutput("noTokenizer", "a<\u2060/think>b", request)).content).toBe("a</think>b");
    expect(JSON.stringify(await user.complete({ model: "noTokenizer", ...request }))).not.toContain("\u2060");
  });

  it("keeps a word joiner in the response to any other request", async () => {
    expect((await getResultForOutput("noTokenizer", "a\u2060b")).content).toBe("a\u2060b");
  });
});

it.each(["cut \ud83d", "\ude00 and </think>"])("replaces a lone surrogate (%#)", async (text) => {
  expect((await getUpstreamCall(V4, buildUserMessage(text))).prompt).toContain(text.toWellFormed());
});
