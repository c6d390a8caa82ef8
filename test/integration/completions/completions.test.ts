import { describe, expect, it } from "vitest";
import { createOpenAiClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";

const stack = await useStack({
  models: {
    v4: { family: "deepseek-v4" },
    k3: { family: "kimi-k3", cluster: { transport: "completions" } },
    chatTransport: { family: "deepseek-v4", cluster: { transport: "chat" } },
    usOnly: { family: "deepseek-v4", cluster: { region: "us" } },
  },
  tenants: {
    raw: { rawPrompts: true },
    metered: { rawPrompts: true, limits: { requestsPerMinute: 1 } },
    european: { rawPrompts: true, regions: ["eu"] },
  },
});
const { clusters } = stack;
const getCompletionsApi = (tenant = "raw") => createOpenAiClient(stack.tenants[tenant]).completions;
const createCompletion = (body = {}, tenant = "raw") =>
  getCompletionsApi(tenant).create({ model: "v4", prompt: "Once", ...body });
const collectChunks = async (body = {}) => Array.fromAsync(await createCompletion({ ...body, stream: true }));
const joinChoiceText = (chunks, index = 0) =>
  chunks
    .flatMap(({ choices }) => choices.filter((choice) => choice.index === index))
    .map(({ text }) => text)
    .join("");
const mockOutput = (output, overrides = {}, model = "v4") => {
  clusters[model].script = () => ({ output, ...overrides });
};

describe("a raw prompt", () => {
  it("is forwarded verbatim, with its special tokens and sampling parameters", async () => {
    const prompt = "<｜begin▁of▁sentence｜><｜User｜> Hi \n<｜Assistant｜><think>";
    mockOutput("Hello");
    const completion = await createCompletion({
      prompt: [prompt],
      temperature: 0.5,
      max_tokens: 9,
      seed: 7,
      echo: false,
      best_of: 1,
    });
    const call = clusters.v4.calls.at(-1);
    expect(call.body.text).toBe(prompt);
    expect(call.specialTokens).toContain("<｜User｜>");
    expect(call.sampling).toMatchObject({ temperature: 0.5, max_new_tokens: 9, sampling_seed: 7 });
    expect(completion).toMatchObject({
      object: "text_completion",
      model: "v4",
      choices: [{ index: 0, text: "Hello", logprobs: null, finish_reason: "stop" }],
      usage: { prompt_tokens: call.promptTokens, completion_tokens: call.sent },
    });
  });

  it.each([
    ["v4", '\n\n <think>a</think>\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="f">\n\n'],
    ["k3", "<|open|>think<|sep|>a &quot; <|close|>think<|sep|> \n"],
    ["v4", " \n "],
    ["v4", ""],
  ])("returns %s's output unparsed: %j", async (model, output) => {
    mockOutput(output, {}, model);
    expect((await createCompletion({ model })).choices[0].text).toBe(output);
    const chunks = await collectChunks({ model });
    expect(joinChoiceText(chunks)).toBe(output);
    expect(chunks.at(-1)).toMatchObject({
      choices: [{ finish_reason: "stop" }],
      usage: { prompt_tokens: expect.any(Number) },
    });
  });

  it("ends at a stop string, which may be markup, or at max_tokens", async () => {
    mockOutput(["a", " b", "</think>", "c"]);
    expect((await createCompletion({ stop: "</think>" })).choices[0]).toMatchObject({
      text: "a b",
      finish_reason: "stop",
    });
    expect((await createCompletion({ max_tokens: 1 })).choices[0]).toMatchObject({
      text: "a",
      finish_reason: "length",
    });
  });

  it("generates n choices, and counts the prompt once", async () => {
    clusters.v4.script = ({ sampling }) => ({ output: `seed ${sampling.sampling_seed}` });
    const chunks = await collectChunks({ n: 2, seed: 4, stream_options: { include_usage: true } });
    expect([joinChoiceText(chunks, 0), joinChoiceText(chunks, 1)]).toEqual(["seed 4", "seed 5"]);
    expect(chunks.at(-1)).toMatchObject({
      choices: [],
      usage: { prompt_tokens: clusters.v4.calls.at(-1).promptTokens },
    });
  });

  it("returns each token's log probability, with offsets in characters from the prompt's start", async () => {
    const tokens = ["\n", "🙂", " b", "</think>"];
    mockOutput(tokens, { tokenMs: 5 });
    const body = { prompt: "é🙂", logprobs: 2, stop: " bx" };
    const { logprobs } = (await createCompletion(body)).choices[0];
    expect(logprobs).toMatchObject({ tokens, text_offset: [2, 3, 4, 6] });
    expect(tokens.map((token, index) => logprobs.top_logprobs[index][token])).toEqual(logprobs.token_logprobs);
    expect(Object.keys(logprobs.top_logprobs[0]).length).toBeGreaterThanOrEqual(2);
    const chunkLogprobs = (await collectChunks(body)).map(({ choices }) => choices[0].logprobs);
    for (const member in logprobs) expect(chunkLogprobs.flatMap((chunk) => chunk[member])).toEqual(logprobs[member]);
    expect((await createCompletion({ logprobs: 0 })).choices[0].logprobs.tokens).toEqual(tokens);
  });

  it("reports an error when its stream is interrupted", async () => {
    mockOutput(["a", "b", "c"], { end: "reset", after: 2, tokenMs: 20 });
    await expect(collectChunks()).rejects.toMatchObject({ code: "stream_interrupted" });
  });
});

describe("rejects", () => {
  it.each([
    ["prompt", ["a", "b"]],
    ["prompt", [1, 2]],
    ["prompt", [[1, 2]]],
    ["prompt", ""],
    ["prompt", null],
    ["echo", true],
    ["suffix", "}"],
    ["best_of", 2],
    ["logprobs", 21],
    ["temperature", 3],
  ])("%s: %j", async (param, value) => {
    await expect(createCompletion({ [param]: value })).rejects.toMatchObject({ status: 400, param });
  });

  it("a tenant that is not allowed raw prompts", async () => {
    await expect(createCompletion({ prompt: "forbidden" }, "user")).rejects.toMatchObject({
      status: 403,
      code: "permission_denied",
    });
    expect(clusters.v4.calls.map(({ prompt }) => prompt)).not.toContain("forbidden");
  });

  it("a model whose clusters use the chat transport", async () => {
    await expect(createCompletion({ model: "chatTransport" })).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining("raw prompt"),
    });
  });

  it("a max_tokens that exceeds the context, with `prompt` as the param", async () => {
    await expect(createCompletion({ max_tokens: 4_000_000 })).rejects.toMatchObject({
      code: "context_length_exceeded",
      param: "prompt",
    });
  });

  it("a cluster outside the tenant's regions", async () => {
    await expect(createCompletion({ model: "usOnly" }, "european")).rejects.toMatchObject({ status: 404 });
    expect(clusters.usOnly.calls).toEqual([]);
  });

  it("a request over the rate limit, after one that was metered", async () => {
    mockOutput("Hello");
    const { usage } = await createCompletion({}, "metered");
    await expect(createCompletion({}, "metered")).rejects.toMatchObject({ status: 429 });
    await expect
      .poll(async () => (await stack.admin("GET", "/admin/usage?tenant=metered")).json())
      .toMatchObject({ requests: 1, promptTokens: usage.prompt_tokens, completionTokens: usage.completion_tokens });
  });
});
