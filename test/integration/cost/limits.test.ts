import { describe, expect, test } from "vitest";
import * as z from "zod";
import { parseRequest, toolName } from "../../../src/api/fields.ts";
import { GatewayError } from "../../../src/core/errors.ts";
import {
  buildCallHistory,
  buildList,
  buildObject,
  buildRequiredObject,
  buildTool,
  countReads,
  prepareRequest,
  USER_MESSAGE,
} from "../../support/cost/harness.ts";
import { createOpenAiClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";

const { user, clusters } = await useStack({ models: { m: { family: "deepseek-v4" } } });

async function sendRequest(path: string, fields: object) {
  const response = await fetch(`${user.baseURL}/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${user.apiKey}` },
    body: JSON.stringify({ model: "m", messages: [USER_MESSAGE], max_tokens: 1, ...fields }),
  });
  const { error } = (await response.json()) as { error?: { message: string } };
  return `${response.status} ${error?.message ?? ""}`;
}

const buildZeros = (count: number) => buildList(count, () => 0);
const TOO_MANY_VALUES = /^413 .* at least [\d,]+ JSON values; the limit for a body of this size is 90,000\./;
const CHAT = "chat/completions";

describe("on workerd", () => {
  test.for([CHAT, "completions", "responses", "messages", "messages/count_tokens"])(
    "/v1/%s rejects too many JSON values",
    async (path) => expect(await sendRequest(path, { unknown: buildZeros(90_001) })).toMatch(TOO_MANY_VALUES),
  );

  const encryptedReasoning = { type: "reasoning", encrypted_content: `sluice1.${"A".repeat(40)}` };
  test.for<[string, string, object]>([
    ["many short arguments", CHAT, { messages: buildCallHistory(buildList(100, () => `[${buildZeros(1000)}]`)) }],
    ["arguments encoded twice", CHAT, { messages: buildCallHistory([JSON.stringify(`[${buildZeros(100_000)}]`)]) }],
    ["arguments that are not JSON", CHAT, { messages: buildCallHistory(buildList(5000, () => "x")) }],
    ["objects with distinct keys", CHAT, { unknown: buildList(400, (index) => buildObject(100, 0, `k${index}_`)) }],
    ["encrypted reasoning items", "responses", { input: [USER_MESSAGE, ...buildList(6000, () => encryptedReasoning)] }],
  ])("%s count as values", async ([, path, fields]) =>
    expect(await sendRequest(path, fields)).toMatch(TOO_MANY_VALUES),
  );

  test("messages are counted before they are validated", async () => {
    const items = buildList(12_001, () => ({}));
    expect(await sendRequest(CHAT, { messages: items })).toBe("400 messages: 12,001 items; the limit is 12,000.");
    expect(await sendRequest("responses", { input: items })).toBe("400 input: 12,001 items; the limit is 12,000.");
  });

  test("the limits grow with the body", async () => {
    const padding = " ".repeat(5_000_000);
    expect(await sendRequest(CHAT, { padding, unknown: buildZeros(200_000) })).toBe("200 ");
  });

  // The Responses encoder retains the whole output for its final event, so streaming frees no memory.
  test.for([false, true])(
    "Responses caps the output to bound buffered log probabilities (stream: %s)",
    async (stream) => {
      const request = { model: "m", input: "Hi", max_output_tokens: 8000, stream };
      async function getUpstreamMaxTokens(fields: object) {
        const response = await createOpenAiClient(user)
          .responses.create({ ...request, ...fields })
          .asResponse();
        await response.text();
        return clusters.m.lastCall.sampling.max_new_tokens;
      }
      expect(await getUpstreamMaxTokens({ top_logprobs: 19 })).toBe(3200);
      expect(await getUpstreamMaxTokens({})).toBe(8000);
    },
  );

  test("a session of 3,000 calls and 500 tools is served", async () => {
    const parameters = buildRequiredObject(buildObject(6, { type: "string", description: "A path." }));
    const tools = buildList(500, (index) => buildTool(`tool_${index}`, parameters, false));
    const toolRound = [
      buildCallHistory(['{"k0": "ls", "k1": "/tmp"}'], "tool_0")[1],
      { role: "tool", tool_call_id: "c", content: "ok" },
    ];
    expect(
      await sendRequest(CHAT, { tools, messages: [USER_MESSAGE, ...buildList(3000, () => toolRound).flat()] }),
    ).toBe("200 ");
  });

  test("a session of 5,000 calls is served although markup makes its prompt much longer than its text", async () => {
    const toolRound = [
      buildCallHistory(['{"path": "a.ts", "limit": 10}'], "read")[1],
      { role: "tool", tool_call_id: "c", content: "line ".repeat(80) },
    ];
    const messages = [USER_MESSAGE, ...buildList(5000, () => toolRound).flat()];
    expect(await sendRequest(CHAT, { messages })).toBe("200 ");
  });
});

test.for([[{}], [{ name: "" }]])("validation stops at the first invalid item, %j", ([item]) => {
  const { value, counter } = countReads({ items: buildList(10_000, () => ({ ...item })) }, Number.POSITIVE_INFINITY);
  const schema = z.object({ items: z.array(z.object({ name: toolName })) });
  expect(() => parseRequest(schema, value)).toThrow("items[0].name");
  expect(counter.reads).toBeLessThan(100);
});

const buildUserRequest = (text: string) => ({ messages: [{ role: "user", content: text }] });

test.for<[string, object]>([
  [
    "top_logprobs: 320 alternatives per step (n × top_logprobs); the limit is 80.",
    { n: 16, logprobs: true, top_logprobs: 20 },
  ],
  [
    "stop: 48,000 characters over all choices (n × total length); the limit is 32,000.",
    { n: 16, stop: buildList(3, () => "a".repeat(1000)) },
  ],
  ["tools: 4,097 tools; the limit is 4,096.", { tools: buildList(4097, (index) => buildTool(`t${index}`, {}, false)) }],
  ["messages: 20,001 or more special-token literals; the limit is 20,000.", buildUserRequest("<think>".repeat(30_000))],
  ["a $ref of 2049 characters; the limit is 2048", { tools: [buildTool("f", { $ref: "#/".padEnd(2049, "~0") })] }],
  ["bytes of prompt; the limit is 10,485,760.", { n: 16, ...buildUserRequest("a".repeat(700_000)) }],
])("the error says: %s", ([message, fields]) => {
  expect(prepareRequest("deepseek-v4", fields)).toHaveProperty("message", expect.stringContaining(message));
});

test("Chat caps the output to bound buffered log probabilities only when not streaming", () => {
  const fields = { n: 2, logprobs: true, top_logprobs: 9, max_tokens: 8000 };
  expect(prepareRequest("deepseek-v4", fields)).toHaveProperty("sampling.maxTokens", 3200);
  expect(prepareRequest("deepseek-v4", { ...fields, stream: true })).toHaveProperty("sampling.maxTokens", 8000);
});

test.for(["deepseek-v4", "qwen3-coder", "qwen3"])("%s accepts 200 strict tools", (family) => {
  const parameters = buildRequiredObject({
    path: { type: "string", description: "A path.", maxLength: 200 },
    mode: { enum: ["read", "write"] },
    limit: { anyOf: [{ type: "integer" }, { type: "null" }] },
    edits: { type: "array", items: buildRequiredObject({ text: { type: "string" }, all: { type: "boolean" } }) },
  });
  const tools = buildList(200, (index) => buildTool(`tool_${index}`, parameters));
  expect(prepareRequest(family, { tools })).not.toBeInstanceOf(GatewayError);
});

test("a template's step limit grows with the conversation", () => {
  const jinja =
    "{% if messages[0].content[0] == 'x' %}{% for a in range(20) %}{% for b in range(50000) %}{% endfor %}{% endfor %}{% endif %}Hi";
  const rejected = prepareRequest("qwen3", buildUserRequest("x"), jinja);
  expect(rejected).toHaveProperty("message", expect.stringContaining("steps; the limit is 3,000,000"));
  expect(prepareRequest("qwen3", buildUserRequest("x".repeat(5_000_000)), jinja)).not.toBeInstanceOf(GatewayError);
});
