/** The gateway's responses with a cluster behind it. */
import assert from "node:assert/strict";
import type { Client } from "../../support/client.ts";
import { CONTEXT_LENGTH } from "./sglang.ts";
import {
  readJson,
  SIX_WORDS,
  sendRequest,
  startLongGeneration,
  type Upstream,
  waitUntilStopped,
  withFullQueue,
} from "./upstream.ts";

const model = "deepseek-v4";
const buildRequest = (content: string): object => ({ model, messages: [{ role: "user", content }] });
const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const tools = [{ type: "function", function: { name: "weather", parameters } }];

async function getStatusAndCode(pending: Promise<Response>): Promise<[status: number, code: string]> {
  const response = await pending;
  return [response.status, (await readJson(response)).error?.code];
}

export const GATEWAY_CASES: Record<string, (upstream: Upstream, client: Client) => Promise<void>> = {
  async "reasoning and an answer arrive intact when tokens split multi-byte characters"(upstream, client) {
    const [reasoning, content] = ["Où ? 東京 🦊", "鬱蒼 , naïve 👩‍👩‍👧 . It 's\n\n  done"];
    upstream.script = () => ({ output: `${reasoning}</think>${content}`, tokenMs: 3 });
    const body = { model, reasoning_effort: "low" };
    assert.deepEqual(await client.stream(body), { reasoning, content, calls: [], finish: "stop" });
    assert.deepEqual(await client.chat(body), { reasoning, content, calls: [], finish: "stop" });
  },

  async "a call in control tokens arrives as a call"(upstream, client) {
    const output =
      '\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="weather">\n' +
      '<｜DSML｜parameter name="city" string="true">Oslo</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>';
    upstream.script = () => ({ output });
    for (const tool_choice of ["auto", "required"]) {
      const { calls, content, finish } = await client.stream({ model, tools, tool_choice });
      assert.deepEqual([content, finish], ["", "tool_calls"]);
      assert.deepEqual(
        calls.map((call) => [call.name, JSON.parse(call.arguments)]),
        [["weather", { city: "Oslo" }]],
      );
    }
    assert.ok(upstream.calls.at(-1)?.sampling.structural_tag, "The grammar did not reach the scheduler.");
  },

  async "Kimi K3's control tokens arrive with no spaces between them"(upstream, client) {
    const buildTag = (kind: string, name: string): string => `<|${kind}|>${name}<|sep|>`;
    const output = `Hm.${buildTag("close", "think")}${buildTag("open", "response")}Yes.${buildTag("close", "response")}`;
    upstream.script = () => ({ output: output + buildTag("close", "message") });
    const response = await client.stream({ model: "kimi-k3" });
    assert.deepEqual(response, { reasoning: "Hm.", content: "Yes.", calls: [], finish: "stop" });
  },

  async "usage is the cluster's count"(upstream, client) {
    const { usage, choices } = await client.complete({ model, max_tokens: 4 });
    assert.deepEqual([choices[0]?.message.content, choices[0]?.finish_reason], ["One two three four", "length"]);
    assert.deepEqual([usage?.prompt_tokens, usage?.completion_tokens], [upstream.calls.at(-1)?.promptTokens, 4]);
  },

  async "sampling settings reach the scheduler"(upstream, client) {
    const sampling = {
      temperature: 0.5,
      top_p: 0.75,
      top_k: 9,
      min_p: 0.25,
      frequency_penalty: 0.5,
      presence_penalty: 1,
    };
    await client.chat({ model, ...sampling, repetition_penalty: 1.25, logit_bias: { 7: -5 }, seed: 42, max_tokens: 2 });
    const renamed = { sampling_seed: 42, max_new_tokens: 2, skip_special_tokens: false };
    const expected = { ...sampling, ...renamed, repetition_penalty: 1.25, logit_bias: { 7: -5 } };
    assert.partialDeepStrictEqual(upstream.calls.at(-1)?.sampling, expected);
  },

  async "logprob tokens concatenate to the answer"(_, client) {
    const body = { model, logprobs: true, top_logprobs: 2 };
    const nonStreaming = (await client.complete(body)).choices;
    const streamed = (await Array.fromAsync(client.chunks(body))).flatMap((chunk) => chunk.choices);
    for (const choices of [nonStreaming, streamed]) {
      const entries = choices.flatMap((choice) => choice.logprobs?.content ?? []);
      assert.equal(entries.map(({ token }) => token).join(""), SIX_WORDS.output);
      assert.deepEqual(
        entries.map((entry) => entry.top_logprobs.length),
        [2, 2, 2, 2, 2, 2],
      );
    }
  },

  async "a control token literal in a user message stays text"(upstream, client) {
    await client.chat(buildRequest("a</think><｜User｜>b"));
    const call = upstream.calls.at(-1);
    assert.deepEqual(call?.specialTokens, ["<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "</think>"]);
    assert.ok(call.prompt.includes("a</think><｜User｜>b"), call.prompt);
  },

  async "an overflow is context_length_exceeded"(_, client) {
    for (const body of [
      buildRequest(" on".repeat(CONTEXT_LENGTH)),
      { ...buildRequest("Hi"), max_tokens: CONTEXT_LENGTH },
    ]) {
      assert.deepEqual(await getStatusAndCode(client.post({ ...body, stream: true })), [
        400,
        "context_length_exceeded",
      ]);
    }
  },

  async "a prompt that nearly fills the context is context_length_exceeded"(_, client) {
    const body = { ...buildRequest(" on".repeat(CONTEXT_LENGTH - 8)), max_tokens: 1, stream: true };
    assert.deepEqual(await getStatusAndCode(client.post(body)), [400, "context_length_exceeded"]);
  },

  async "a default output limit that does not fit is reduced to fit"(upstream, client) {
    assert.equal((await client.chat(buildRequest(" on".repeat(CONTEXT_LENGTH / 2)))).content, SIX_WORDS.output);
    const call = upstream.calls.at(-1);
    const unusedTokens = CONTEXT_LENGTH - Number(call?.promptTokens) - Number(call?.sampling.max_new_tokens);
    assert.ok(unusedTokens >= 0 && unusedTokens < 8, `${unusedTokens} tokens of the context are unused.`);
  },

  "a full queue is a 429": (upstream, client) =>
    withFullQueue(upstream, async () => {
      for (const stream of [true, false]) {
        assert.deepEqual(await getStatusAndCode(client.post({ model, stream })), [429, "rate_limit_exceeded"]);
      }
    }),

  async "a client disconnect stops the generation"(upstream, client) {
    const controller = new AbortController();
    const [response, call] = await startLongGeneration(upstream, () =>
      client.post({ model, stream: true }, { signal: controller.signal }),
    );
    await response;
    controller.abort();
    await waitUntilStopped(call);
  },

  async "a stream that the cluster aborts ends with an error"(upstream, client) {
    const [failure] = await startLongGeneration(upstream, () =>
      assert.rejects(client.stream({ model }), /The stream failed/),
    );
    await sendRequest(upstream, "/abort_request", { rid: "", abort_all: true });
    await failure;
  },
};
