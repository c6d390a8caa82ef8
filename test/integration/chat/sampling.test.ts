import { describe, expect, it } from "vitest";
import { buildUserMessage, readError, useChat } from "../../support/chat/harness.ts";

const { user, tenants, clusters, getUpstreamCall, getResultForOutput, getRejectedParam } = await useChat({
  models: {
    v4: { family: "deepseek-v4", aliases: ["deepseek-chat"] },
    tuned: { family: "deepseek-v4", version: { maxTokens: 9000, strict: true }, cluster: { streamInterval: 4 } },
    small: { family: "deepseek-v4", contextLength: 100 },
    strictK3: { family: "kimi-k3", version: { strict: true } },
  },
  tenants: { other: {} },
});

it("forwards sampling parameters, and drops unknown fields", async () => {
  const forwardedParams = {
    temperature: 0,
    top_p: 0.5,
    top_k: 40,
    min_p: 0.1,
    frequency_penalty: -2,
    presence_penalty: 2,
    repetition_penalty: 1.1,
    logit_bias: { 17: -100 },
  };
  const unknownParams = { lora_path: "foreign", custom_params: { foreign: 1 }, rid: "foreign", cache_salt: "foreign" };
  const { body } = await getUpstreamCall("v4", {
    ...forwardedParams,
    ...unknownParams,
    max_tokens: 9,
    max_completion_tokens: 7,
    stop: "x",
  });
  expect(body.sampling_params).toEqual({
    ...forwardedParams,
    max_new_tokens: 7,
    skip_special_tokens: false,
    spaces_between_special_tokens: false,
    stream_interval: 64,
  });
  expect(JSON.stringify(body)).not.toContain("foreign");
});

it.each([
  ["v4", 8192, undefined],
  ["tuned", 9000, 4],
] as const)("applies the defaults of %s to a streaming request", async (model, limit, interval) => {
  await user.stream({ model, top_k: 0, max_tokens: null });
  const { max_new_tokens, stream_interval, top_k } = clusters[model].lastCall.sampling;
  expect([max_new_tokens, stream_interval, top_k]).toEqual([limit, interval, undefined]);
});

it.each(
  Object.entries({
    temperature: [-0.1, 2.1, "1"],
    top_p: [0, 1.1],
    top_k: [-2, 1.5, 2 ** 31],
    min_p: [1.1],
    frequency_penalty: [2.1],
    presence_penalty: [-2.1],
    repetition_penalty: [0, 1e-60, 2.1],
    max_tokens: [0, 2 ** 31],
    n: [0, 17],
    seed: [1.5, "1", 1e19],
    top_logprobs: [21, 1],
    logit_bias: [{ 1: 101 }, { word: 1 }, { "-1": 1 }],
    stop: [Array(17).fill("x"), 1],
    messages: [[], "Hi"],
    modalities: [["audio"]],
    audio: [{}],
    web_search_options: [{}],
    functions: [[{ name: "f" }]],
  }).flatMap(([field, values]) => values.map((value) => [field, value] as const)),
)("rejects %s: %j", async (field, value) => {
  expect(await getRejectedParam("v4", { [field]: value })).toMatch(new RegExp(`^${field}\\b`));
});

it("accepts integers written as floats, as Python serializes them", async () => {
  await (await user.post(`{"model":"v4","messages":[{"role":"user"}],"top_p":1.0,"max_tokens":5.0,"seed":7.0}`)).text();
  expect(clusters.v4.lastCall.sampling).toMatchObject({ top_p: 1, max_new_tokens: 5, sampling_seed: 7 });
});

it("gives each tenant, and each of its users, a separate cache namespace", async () => {
  const calls = [
    await getUpstreamCall("v4"),
    await getUpstreamCall("v4", { extra_key: "mine" }),
    await getUpstreamCall("v4", { user_id: "ann" }),
    await getUpstreamCall("v4", {}, tenants.other),
    await getUpstreamCall("v4", { user_id: "ann" }, tenants.other),
  ];
  const keys = calls.map(({ body }) => body.extra_key);
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 2, 3, 4]);
  expect(calls.map(({ body }) => body.cache_salt)).toEqual(keys);
});

it("stops at a stop string in the answer, not in the reasoning", async () => {
  const result = await getResultForOutput("v4", "a END b</think>c END d", {
    stop: ["", "END"],
    reasoning_effort: "low",
  });
  expect(result).toMatchObject({ reasoning: "a END b", content: "c ", finish: "stop" });
});

it("finishes with length when max_tokens truncates the response", async () => {
  expect(await getResultForOutput("v4", "a b c", { max_tokens: 2 })).toMatchObject({
    content: "a b",
    finish: "length",
  });
});

it("gives each of n choices its own seed, and counts the prompt once", async () => {
  clusters.v4.script = ({ sampling }) => ({ output: `seed ${sampling.sampling_seed}` });
  const { choices, usage } = await user.complete({ model: "v4", n: 3, seed: 5 });
  expect(choices.map(({ index, message }) => `${index} ${message.content}`)).toEqual([
    "0 seed 5",
    "1 seed 6",
    "2 seed 7",
  ]);
  expect(usage).toMatchObject({ prompt_tokens: clusters.v4.lastCall.promptTokens, completion_tokens: 9 });

  const streamed = ["", "", ""];
  for await (const chunk of user.chunks({ model: "v4", n: 3, seed: 5 })) {
    for (const { index, delta } of chunk.choices) streamed[index] += delta.content ?? "";
  }
  expect(streamed).toEqual(choices.map(({ message }) => message.content));
});

describe("a small context", () => {
  it("reduces the default max_tokens to fit", async () => {
    const { promptTokens, sampling } = await getUpstreamCall("small");
    expect([clusters.small.calls.length, sampling.max_new_tokens]).toEqual([2, 99 - promptTokens]);
  });

  it.each([
    ["an explicit max_tokens", { max_tokens: 200 }],
    ["a long prompt", buildUserMessage("word ".repeat(200))],
    ["a long prompt in a stream", { ...buildUserMessage("word ".repeat(200)), stream: true }],
  ])("overflows with %s, and reports the context length", async (_, request) => {
    const error = await readError(user.post({ model: "small", ...request }));
    expect(error).toMatchObject({
      status: 400,
      code: "context_length_exceeded",
      message: expect.stringMatching(/maximum context length is (100|94) tokens/),
    });
    expect(clusters.small.calls).toHaveLength(1);
  });
});

describe("a strict version", () => {
  const messagesWithoutReasoning = [
    ...buildUserMessage("Go").messages,
    { role: "assistant", tool_calls: [{ id: "a", function: { name: "f", arguments: "{}" } }] },
    { role: "tool", tool_call_id: "a", content: "Done" },
  ];

  it.each([
    ["strictK3", "temperature", { temperature: 1.1 }],
    ["strictK3", "top_p", { top_p: 0.8 }],
    ["strictK3", "presence_penalty", { presence_penalty: 0.5 }],
    ["strictK3", "n", { n: 2 }],
    ["tuned", "messages[1].reasoning_content", { messages: messagesWithoutReasoning, reasoning_effort: "high" }],
  ] as const)("%s rejects the %s that another version accepts", async (model, param, request) => {
    expect(await getRejectedParam(model, request)).toBe(param);
    expect((await user.chat({ model: "v4", ...request })).finish).toBe("stop");
  });

  it("accepts the values that the vendor allows", async () => {
    const request = { temperature: 0.6, top_p: 0.95, presence_penalty: 0, frequency_penalty: 0 };
    expect((await getUpstreamCall("strictK3", { ...request, n: 1 })).sampling).toMatchObject(request);
  });
});

it("returns the requested alias as the model name", async () => {
  expect((await user.complete({ model: "deepseek-chat" })).model).toBe("deepseek-chat");
});
