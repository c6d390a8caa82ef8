import { describe, expect, it } from "vitest";
import { useChat } from "../../support/chat/harness.ts";
import { buildCityTool } from "../../support/fixtures.ts";

const { user, clusters } = await useChat({
  models: {
    incremental: { family: "deepseek-v4", frames: "incremental" },
    cumulative: { family: "deepseek-v4" },
    batched: { family: "deepseek-v4", frames: "incremental", cluster: { streamInterval: 3 } },
    k3: { family: "kimi-k3", frames: "incremental" },
  },
});
type Model = keyof typeof clusters;

const collectChunks = (request: object) => Array.fromAsync(user.chunks(request));

describe("usage", () => {
  it.each([false, true])("is the same streamed and unstreamed, with include_usage %s", async (include_usage) => {
    clusters.incremental.script = () => ({ output: "one two six</think>Yes sir", cachedTokens: 2 });
    const request = { model: "incremental", reasoning_effort: "low" };
    const { usage } = await user.complete(request);
    const { promptTokens } = clusters.incremental.lastCall;
    expect(usage).toEqual({
      prompt_tokens: promptTokens,
      completion_tokens: 7,
      total_tokens: promptTokens + 7,
      prompt_tokens_details: { cached_tokens: 2 },
      completion_tokens_details: { reasoning_tokens: 4 },
      prompt_cache_hit_tokens: 2,
      prompt_cache_miss_tokens: promptTokens - 2,
      cached_tokens: 2,
    });

    const chunks = await collectChunks({ ...request, stream_options: { include_usage } });
    expect(chunks.filter((chunk) => chunk.usage)).toEqual([chunks.at(-1)]);
    expect(chunks.at(-1)).toMatchObject({ usage, choices: include_usage ? [] : [{ finish_reason: "stop" }] });
  });
});

describe("logprobs", () => {
  /** Returns the content's log probabilities, and asserts that streaming and non-streaming results are equal. */
  async function getContentLogprobs(model: Model, output: string | string[], overrides: object = {}) {
    clusters[model].script = () => ({ output });
    const request = { model, logprobs: true, reasoning_effort: "low", ...overrides };
    const logprobs = (await user.complete(request)).choices[0]?.logprobs?.content ?? [];
    expect((await collectChunks(request)).flatMap(({ choices }) => choices[0]?.logprobs?.content ?? [])).toEqual(
      logprobs,
    );
    return logprobs;
  }
  const CALL = '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="f">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>';
  const RESPONSE_PREFIX = "Hm<|close|>think<|sep|><|open|>response<|sep|>";
  const RESPONSE_SUFFIX = "<|close|>response<|sep|><|close|>message<|sep|>";

  describe.each(["incremental", "cumulative", "batched"] as const)("from %s frames", (model) => {
    it.each([
      ["Hm hm</think>Yes it is", {}, ["Yes", " it", " is"]],
      ["Hm\n</think>\n\nYes", {}, ["Yes"]],
      ["</think>é你😀 a<b", {}, ["é", "你", "😀", " a", "<", "b"]],
      [`</think>On it\n\n${CALL}`, { tools: [buildCityTool("f")] }, ["On", " it"]],
      [`</think>So <${CALL}`, { tools: [buildCityTool("f")] }, ["So", " ", "<"]],
      ["</think>a b c d", { stop: " b d" }, ["a", " b", " c", " d"]],
      ["</think>a b c d", { stop: " c d" }, ["a", " b"]],
      ["</think>a a a b", { stop: " a b" }, ["a", " a"]],
    ])("cover just the content of %j", async (output, request, tokens) => {
      expect((await getContentLogprobs(model, output, request)).map(({ token }) => token)).toEqual(tokens);
    });
  });

  it.each(["Yes", "Yes\n", "Yes<"])("exclude K3's tags around %j", async (text) => {
    const tokens = (await getContentLogprobs("k3", RESPONSE_PREFIX + text + RESPONSE_SUFFIX)).map(({ token }) => token);
    expect(tokens.join("")).toBe((await user.chat({ model: "k3" })).content);
  });

  it("list alternatives and bytes", async () => {
    const topToken = { token: "é", logprob: -0.25, bytes: [195, 169] };
    expect(await getContentLogprobs("incremental", "</think>é", { top_logprobs: 2 })).toEqual([
      { ...topToken, top_logprobs: [topToken, { token: "alt1", logprob: -2.25, bytes: [97, 108, 116, 49] }] },
    ]);
  });

  it("are not requested from the cluster by default", async () => {
    expect((await user.complete({ model: "incremental" })).choices[0]?.logprobs).toBeNull();
    expect(clusters.incremental.lastCall.body).not.toHaveProperty("return_logprob");
  });
});
