import { describe, expect, test } from "vitest";
import { useChat } from "../../support/chat/harness.ts";
import { readSseData } from "../../support/client.ts";
import {
  buildMessagesRequest,
  getRejection,
  WEATHER_QUESTION,
  WEATHER_SCHEMA,
  WEATHER_TOOL,
  WEATHER_TOOL_CALL,
} from "../../support/messages/harness.ts";
import { mockResponses } from "../../support/mock-responses.ts";
import { createAnthropicClient } from "../../support/sdks.ts";

const { user, clusters, url } = await useChat({
  models: { v4: { family: "deepseek-v4" }, k3: { family: "kimi-k3" } },
});
const sdk = createAnthropicClient(user);
const thinking = { type: "adaptive" };
const OPEN_CALL = '\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="get_weather">\n';
const OPEN_VALUE = `${OPEN_CALL}<｜DSML｜parameter name="city" string="true">Os`;

/** Returns the non-streaming and the streaming result. */
const createInBothModes = async (request: ReturnType<typeof buildMessagesRequest>) => [
  await sdk.messages.create(request),
  await sdk.messages.stream(request).finalMessage(),
];

async function collectRawEvents(request: ReturnType<typeof buildMessagesRequest>) {
  const response = await sdk.messages.create({ ...request, stream: true }).asResponse();
  const events = [];
  for await (const data of readSseData(response)) events.push(JSON.parse(data));
  return events;
}

test.each([
  ["v4", "deepseek-v4"],
  ["k3", "kimi-k3"],
] as const)("%s: thinking, text and calls arrive as blocks, streamed or not", async (model, family) => {
  const turn = {
    reasoning: "Look it up.",
    content: "Checking.",
    calls: [WEATHER_TOOL_CALL, { ...WEATHER_TOOL_CALL, arguments: "{}" }],
  };
  mockResponses(clusters[model], family, turn, turn);
  for (const message of await createInBothModes(buildMessagesRequest(model, { thinking, tools: [WEATHER_TOOL] }))) {
    expect(message).toMatchObject({ type: "message", role: "assistant", model, stop_reason: "tool_use" });
    expect(message.content).toMatchObject([
      { type: "thinking", thinking: "Look it up.", signature: expect.stringMatching(/.{20}/) },
      { type: "text", text: "Checking." },
      { type: "tool_use", name: "get_weather" },
      { type: "tool_use", name: "get_weather" },
    ]);
    expect(message.content.slice(2).map((block) => "input" in block && block.input)).toEqual([{ city: "Oslo" }, {}]);
  }
});

test("omitted thinking is absent from the response", async () => {
  clusters.v4.script = () => ({ output: "A secret.</think>Rain." });
  const request = buildMessagesRequest("v4", { thinking: { ...thinking, display: "omitted" } });
  for (const { content } of await createInBothModes(request))
    expect(content).toMatchObject([{ thinking: "" }, { text: "Rain." }]);
  expect(JSON.stringify(await collectRawEvents(request))).not.toContain("secret");
});

test("input_tokens excludes cached tokens, and stop_sequence names the match", async () => {
  clusters.v4.script = () => ({ output: "one two three", cachedTokens: 3 });
  for (const message of await createInBothModes(buildMessagesRequest("v4", { stop_sequences: ["six", "two"] }))) {
    expect(message).toMatchObject({ content: [{ text: "one " }], stop_reason: "stop_sequence", stop_sequence: "two" });
    const input = clusters.v4.lastCall.promptTokens - 3;
    expect(message.usage).toMatchObject({ input_tokens: input, cache_read_input_tokens: 3 });
  }
});

test("empty output is a complete message", async () => {
  clusters.v4.script = () => ({ output: "" });
  for (const message of await createInBothModes(buildMessagesRequest("v4")))
    expect(message).toMatchObject({ content: [], stop_reason: "end_turn" });
});

test("an input's numbers keep their literal form", async () => {
  mockResponses(clusters.v4, "deepseek-v4", {
    calls: [{ ...WEATHER_TOOL_CALL, arguments: '{"id": 12345678901234567890, "x": 1.0}' }],
  });
  const response = await sdk.messages.create(buildMessagesRequest("v4", { tools: [WEATHER_TOOL] })).asResponse();
  expect(await response.text()).toContain('"input":{"id": 12345678901234567890, "x": 1.0}');
});

test("structured output is constrained", async () => {
  clusters.v4.script = () => ({ output: '{"city": "Oslo"}' });
  await sdk.messages.create(
    buildMessagesRequest("v4", { output_config: { format: { type: "json_schema", schema: WEATHER_SCHEMA } } }),
  );
  expect(clusters.v4.lastCall.sampling.structural_tag).toContain('"city"');
});

describe("truncated output is never reported as complete", () => {
  const request = buildMessagesRequest("v4", { tools: [WEATHER_TOOL] });

  test.each([OPEN_VALUE, OPEN_CALL])("a call at the output limit: %j", async (output) => {
    clusters.v4.script = () => ({ output: `Checking.${output}`, end: "length" });
    const message = await sdk.messages.create(request);
    expect(message).toMatchObject({ content: [{ text: "Checking." }], stop_reason: "max_tokens" });
    const events = await collectRawEvents(request);
    const input = events.map(({ delta }) => delta?.partial_json ?? "").join("");
    expect(input).toMatch(/^\{/);
    expect(() => JSON.parse(input)).toThrow();
    expect(events.at(-2).delta.stop_reason).toBe("max_tokens");
  });

  test("an interrupted stream ends in an error, with its call still open", async () => {
    clusters.v4.script = () => ({ output: OPEN_VALUE, tokenMs: 3, end: "eof" });
    const types = (await collectRawEvents(request)).map(({ type }) => type);
    expect(types.at(-1)).toBe("error");
    expect(types).not.toContain("content_block_stop");
    await expect(sdk.messages.stream(request).finalMessage()).rejects.toThrow(/was interrupted/);
  });
});

describe("errors use Anthropic's format", () => {
  test("for an invalid key, an unknown model and a context overflow", async () => {
    const unauthenticated = createAnthropicClient({ ...user, apiKey: "sk-wrong" });
    expect(await getRejection(unauthenticated.messages.create(buildMessagesRequest("v4")))).toMatchObject({
      status: 401,
      type: "authentication_error",
    });
    expect(await getRejection(sdk.messages.create(buildMessagesRequest("none")))).toMatchObject({
      status: 404,
      type: "not_found_error",
    });
    clusters.v4.script = () => ({ error: "The input is longer than the model's context length." });
    expect((await getRejection(sdk.messages.create(buildMessagesRequest("v4")))).message).toMatch(
      /^prompt is too long/,
    );
  });

  const pdf = { type: "document", source: { type: "base64", media_type: "application/pdf", data: "AA==" } };
  const unanswered = { role: "assistant", content: [{ type: "tool_use", id: "a", name: "b", input: {} }] };
  test.each([
    [{ max_tokens: 0 }, "max_tokens"],
    [{ messages: [{ role: "user", content: [pdf] }] }, "messages[0].content[0].source"],
    [{ messages: [WEATHER_QUESTION, unanswered] }, "messages[1]"],
    [{ tools: [{ input_schema: WEATHER_SCHEMA }] }, "tools[0].name"],
    [{ tools: [{ type: "bash_20250124", name: "bash" }] }, "tools[0].type"],
    [{ tools: [{ type: "function", function: { name: "a" } }] }, "tools[0].type"],
    [{ tools: [WEATHER_TOOL, WEATHER_TOOL] }, "Two tools"],
  ])("for %j", async (overrides, cause) => {
    const message = expect.stringContaining(cause);
    expect(await getRejection(sdk.messages.create(buildMessagesRequest("v4", overrides)))).toEqual({
      status: 400,
      type: "invalid_request_error",
      message,
    });
  });

  test.each(["/v1/messages/batches", "/anthropic/v1/files"])("for the unknown URL %s", async (path) => {
    expect(await (await fetch(url + path)).json()).toMatchObject({ type: "error", error: { type: "not_found_error" } });
  });
});

test("the /anthropic base path serves both routes", async () => {
  const { messages } = createAnthropicClient(user, "/anthropic").beta;
  const { usage } = await messages.create({ model: "v4", max_tokens: 10, messages: [WEATHER_QUESTION] });
  expect(await messages.countTokens({ model: "v4", messages: [WEATHER_QUESTION] })).toEqual({
    input_tokens: usage.input_tokens,
  });
});
