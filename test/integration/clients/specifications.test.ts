// Fields of the SDKs' types that a gateway could drop silently.
import type Anthropic from "@anthropic-ai/sdk";
import { expect, test } from "vitest";
import { useChat } from "../../support/chat/harness.ts";
import { buildMessagesRequest, getRejection, WEATHER_QUESTION } from "../../support/messages/harness.ts";
import { createAnthropicClient, createOpenAiClient } from "../../support/sdks.ts";

const { user, clusters, getUpstreamCall, getRejectedParam } = await useChat({
  models: { m: { family: "deepseek-v4" } },
});
const { responses } = createOpenAiClient(user);
const { messages } = createAnthropicClient(user);
const buildHistory = (assistantFields: object) => ({
  messages: [WEATHER_QUESTION, { role: "assistant", ...assistantFields }, WEATHER_QUESTION],
});

test("a format's description reaches the model, through either API", async () => {
  const format = { name: "f", description: "A haiku.", schema: { type: "object", description: "Three lines." } };
  const { prompt } = await getUpstreamCall("m", {
    messages: [WEATHER_QUESTION],
    response_format: { type: "json_schema", json_schema: format },
  });
  expect(prompt).toContain('{"description": "A haiku.\\n\\nThree lines.", "type": "object"}');
  await responses.create({
    model: "m",
    input: [WEATHER_QUESTION],
    text: { format: { type: "json_schema", ...format } },
  });
  expect(clusters.m.lastCall.prompt).toBe(prompt);
});

test("a past refusal stays in the conversation", async () => {
  const { prompt } = await getUpstreamCall(
    "m",
    buildHistory({ content: null, refusal: "I cannot.", function_call: null, audio: null }),
  );
  expect(prompt).toContain("I cannot.");
});

test("a custom tool's regex is enforced", async () => {
  const format = { type: "grammar", syntax: "regex", definition: "(?P<hour>[0-9]+)h|noon" } as const;
  await responses.create({ model: "m", input: "When?", tools: [{ type: "custom", name: "time", format }] });
  expect(clusters.m.lastCall.sampling.structural_tag).toContain('"pattern":"^(([0-9]+)h|noon)$"');
});

test.each([
  ["moderation", { moderation: { model: "any" } }],
  ["messages[1].function_call", buildHistory({ function_call: { name: "f", arguments: "{}" } })],
  ["messages[1].audio", buildHistory({ audio: { id: "a" } })],
])("Chat rejects %s", async (param, request) => expect(await getRejectedParam("m", request)).toBe(param));

test.each([
  ["moderation", { moderation: { model: "any" } }],
  ["reasoning.mode", { reasoning: { mode: "pro" } }],
])("Responses rejects %s", async (param, request) => {
  await expect(responses.create({ model: "m", input: "Hi", ...request })).rejects.toMatchObject({ status: 400, param });
});

test.each([
  ["thread", { type: "continue", previous_message_id: "msg_1" }],
  ["compaction", { type: "summarize" }],
  ["inference_geo", "us"],
])("Messages rejects %s", async (name, value) => {
  const error = await getRejection(messages.create(buildMessagesRequest("m", { [name]: value })));
  expect(error).toMatchObject({ status: 400, message: expect.stringContaining(name) });
});

test("a message has every field that its type requires, and an error its request's id", async () => {
  const nullFields = { container: null, diagnostics: null, stop_details: null } satisfies Partial<Anthropic.Message>;
  const usage = { cache_creation: null, inference_geo: null, server_tool_use: null, service_tier: null, speed: null };
  expect(await messages.create(buildMessagesRequest("m"))).toMatchObject({ ...nullFields, usage });
  expect(await messages.stream(buildMessagesRequest("m")).finalMessage()).toMatchObject({ ...nullFields, usage });
  const { error, requestID } = await messages.create(buildMessagesRequest("none")).catch((thrown) => thrown);
  expect(requestID).toMatch(/^req_/);
  expect(error.request_id).toBe(requestID);
});
