import { afterAll, describe, expect, test } from "vitest";
import { buildSchedulerError, QUEUE_FULL } from "../../../src/simulator/simulator.ts";
import { mockPausedStream, mockResponses } from "../../support/mock-responses.ts";
import { useStack } from "../../support/stack.ts";
import { createSseResponse, startRecordingProxy } from "../../support/transports/recording-proxy.ts";
import {
  ANSWER_FORMAT,
  buildFunctionTool,
  buildUserRequest,
  VALID_ANSWER,
  WEATHER_CALL,
} from "../../support/transports/requests.ts";

const router = await startRecordingProxy({});
afterAll(router.close);
const cluster = { transport: "completions" } as const;
const { user, clusters } = await useStack({
  models: {
    v4: { family: "deepseek-v4", cluster, cacheReport: true },
    k3: { family: "kimi-k3", cluster },
    small: { family: "deepseek-v4", cluster, contextLength: 500 },
    noTokenizer: { family: "deepseek-v4", cluster, missingRoutes: ["/v1/tokenize"] },
    router: { family: "deepseek-v4", cluster: { ...cluster, url: router.url } },
  },
});

describe.each([
  ["v4", "deepseek-v4"],
  ["k3", "kimi-k3"],
] as const)("%s", (model, family) => {
  test.each(["chat", "stream"] as const)("reasoning, text and a call are split: %s", async (method) => {
    mockResponses(clusters[model], family, { reasoning: "Hm.", content: "One moment.", calls: [WEATHER_CALL] });
    const result = await user[method]({ model, reasoning_effort: "high", tools: [buildFunctionTool("weather")] });
    expect(result).toMatchObject({ reasoning: "Hm.", content: "One moment.", finish: "tool_calls" });
    expect(result.calls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual([
      ["weather", { city: "Oslo" }],
    ]);
    const { path, body, sampling } = clusters[model].lastCall;
    expect(path).toBe("/v1/completions");
    expect(body).toMatchObject({ skip_special_tokens: false, cache_salt: '["user",""]', extra_key: '["user",""]' });
    expect(sampling.max_new_tokens).toBeGreaterThanOrEqual(8192);
    expect(sampling.structural_tag).toBeUndefined();
  });

  test.each([
    [ANSWER_FORMAT, '"why"'],
    [{ tools: [buildFunctionTool("weather")], tool_choice: "required" }, "weather"],
  ])("a constraint is sent as a structural tag", async (constraint, expectedText) => {
    mockResponses(clusters[model], family, { reasoning: "Hm.", content: VALID_ANSWER });
    await user.chat({ model, reasoning_effort: "high", ...constraint });
    expect(clusters[model].lastCall.sampling.structural_tag).toContain(expectedText);
  });
});

test("usage is the cluster's own, cached tokens included", async () => {
  clusters.v4.script = () => ({ output: ["a", "b", "</think>", "c"], cachedTokens: 2 });
  const { usage } = await user.complete({ model: "v4", reasoning_effort: "high" });
  expect(usage).toMatchObject({
    prompt_tokens: clusters.v4.lastCall.promptTokens,
    completion_tokens: 5,
    prompt_tokens_details: { cached_tokens: 2 },
    completion_tokens_details: { reasoning_tokens: 3 },
  });
});

test("logprobs come with their tokens", async () => {
  clusters.v4.script = () => ({ output: ["a", "b"] });
  const { choices } = await user.complete({ model: "v4", logprobs: true, top_logprobs: 2 });
  const topTokens = choices[0]?.logprobs?.content?.map((entry) => entry.top_logprobs.map(({ token }) => token));
  expect(topTokens).toEqual([
    ["a", "alt1"],
    ["b", "alt1"],
  ]);
});

test("a stop string ends the response and the generation", async () => {
  const resume = mockPausedStream(clusters.v4, "one END two", " three");
  expect(await user.stream({ model: "v4", stop: " END" })).toMatchObject({ content: "one", finish: "stop" });
  await clusters.v4.lastCall.closed;
  resume();
});

test("a default output limit shrinks to fit, and the client's own does not", async () => {
  clusters.small.script = () => ({ output: "Fits." });
  expect((await user.chat({ model: "small" })).content).toBe("Fits.");
  await expect(user.chat({ model: "small", max_tokens: 600 })).rejects.toThrow(/400.*context_length_exceeded/);
});

test.each([
  ["a full queue", QUEUE_FULL, 429],
  ["a bad grammar", buildSchedulerError("Invalid grammar"), 400],
  ["a server error", { status: 500 }, 503],
  ["an abort", { output: "Half", end: "abort" }, 502],
  ["a stream with no end", { output: "Half", end: "eof" }, 502],
] as const)("%s is an error", async (_, script, status) => {
  clusters.v4.script = () => script;
  expect((await user.post({ model: "v4" })).status).toBe(status);
});

test.each(['"error"', "'error'"])("an error is parsed although a router wraps it in an event, as %s", async (key) => {
  const message = { object: "error", message: "The input (9 tokens) is longer than the model's context length (8)." };
  router.routes["/v1/completions"] = () =>
    createSseResponse([`{${key}: ${JSON.stringify({ message, status: 400 })}}`], 400);
  await expect(user.chat({ model: "router" })).rejects.toThrow(/400.*context_length_exceeded/);
});

test("an image is rejected, not omitted", async () => {
  const image = { type: "image_url", image_url: { url: "data:image/png;base64,iVBORw0KGgo=" } };
  await expect(user.chat({ model: "k3", ...buildUserRequest([image]) })).rejects.toThrow(/400.*can take images/);
});

describe("a special token in a message stays text", () => {
  const text = "Explain <｜Assistant｜> to me";

  test("as ids", async () => {
    clusters.v4.script = () => ({ output: "Yes." });
    await user.chat({ model: "v4", ...buildUserRequest(text) });
    const { prompt, specialTokens } = clusters.v4.lastCall;
    expect(prompt).toContain(text);
    expect(specialTokens.filter((token) => token === "<｜Assistant｜>")).toHaveLength(1);
  });

  test("with a word joiner that is stripped from the output, where the cluster cannot tokenize", async () => {
    clusters.noTokenizer.script = ({ prompt }) => ({ output: /Explain.*me/.exec(prompt)?.[0] });
    expect((await user.chat({ model: "noTokenizer", ...buildUserRequest(text) })).content).toBe(text);
    expect(clusters.noTokenizer.lastCall.specialTokens.filter((token) => token === "<｜Assistant｜>")).toHaveLength(1);
  });
});
