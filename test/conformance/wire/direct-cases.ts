/** SGLang's HTTP behaviour. `npm test` runs the same cases against the simulator. */
import assert from "node:assert/strict";
import { CONTEXT_LENGTH, SGLANG_VERSION } from "./sglang.ts";
import {
  postGenerate,
  readFrames,
  readJson,
  SIX_WORDS,
  sendRequest,
  startLongGeneration,
  type Upstream,
  waitUntilStopped,
  withFullQueue,
} from "./upstream.ts";

const buildTokenIds = (length: number): number[] => Array(length).fill(100);
const getSortedKeys = (value: object): string[] => Object.keys(value).sort();
const describeLimit = (tokens: number): string =>
  `This model's maximum context length is ${tokens} tokens on this server.`;
const MAX_INPUT_TOKENS = CONTEXT_LENGTH - 6;
const LONG_OUTPUT = { sampling_params: { max_new_tokens: 2000 } };

/** The text of each frame, as this server would write these deltas. */
function getFrameTexts({ frames }: Upstream, deltas: string[]): string[] {
  return frames === "incremental" ? deltas : deltas.map((_, index) => deltas.slice(0, index + 1).join(""));
}

function postCompletion(upstream: Upstream, body: object = {}): Promise<Response> {
  const stream_options = { include_usage: true, continuous_usage_stats: true };
  return sendRequest(upstream, "/v1/completions", {
    model: "m",
    prompt: buildTokenIds(3),
    stream: true,
    stream_options,
    ...body,
  });
}

/** Asserts a validation error from the HTTP front end: an error frame under HTTP 200 in a stream, and otherwise a 400. */
async function assertRejected(upstream: Upstream, body: object, message: string): Promise<void> {
  const error = { message, type: "invalid_request_error", code: 400, retryable: false };
  assert.deepEqual(await readFrames(postGenerate(upstream, body)), [{ error }]);
  const nonStreaming = await postGenerate(upstream, { ...body, stream: false });
  assert.deepEqual([nonStreaming.status, await readJson(nonStreaming)], [400, { error: { message } }]);
}

export const DIRECT_CASES: Record<string, (upstream: Upstream) => Promise<void>> = {
  async "frames end with a stop token that is counted but has no text"(upstream) {
    const frames = await readFrames(postGenerate(upstream, { rid: "frames", input_ids: buildTokenIds(3) }));
    const deltas = ["One", " two", " three", " four", " five", " six", ""];
    assert.deepEqual(
      frames.map(({ text }) => text),
      getFrameTexts(upstream, deltas),
    );
    for (const [index, { output_ids, meta_info: meta }] of frames.entries()) {
      // A cumulative frame's `output_ids` is serialized by reference, so it can include tokens of the next frame.
      if (upstream.frames === "cumulative") assert.ok(output_ids.length >= index + 1);
      else assert.equal(output_ids.length, 1);
      assert.deepEqual([meta.id, meta.prompt_tokens, meta.completion_tokens], ["frames", 3, index + 1]);
      assert.deepEqual(meta.finish_reason, index < 6 ? null : { type: "stop", matched: output_ids.at(-1) });
    }
  },

  async "stream_interval sends the first token at once, then groups"(upstream) {
    const frames = await readFrames(postGenerate(upstream, { sampling_params: { stream_interval: 3 } }));
    assert.deepEqual(
      frames.map(({ text }) => text),
      getFrameTexts(upstream, ["One", " two three four", " five six"]),
    );
  },

  async "the output limit is 128 unless it is given"(upstream) {
    upstream.script = () => ({ output: " on".repeat(140) });
    for (const [max_new_tokens, length] of [
      [undefined, 128],
      [2, 2],
      [0, 0],
    ]) {
      const { meta_info: meta } = await readJson(
        postGenerate(upstream, { stream: false, sampling_params: { max_new_tokens } }),
      );
      assert.partialDeepStrictEqual(meta, { finish_reason: { type: "length", length }, completion_tokens: length });
    }
  },

  async "control tokens are dropped unless skip_special_tokens is false"(upstream) {
    upstream.script = () => ({ output: "a<|sep|>b" });
    for (const [skip_special_tokens, text] of [
      [undefined, "ab"],
      [false, "a<|sep|>b"],
    ]) {
      const response = await readJson(
        postGenerate(upstream, { stream: false, sampling_params: { skip_special_tokens } }),
      );
      assert.equal(response.text, text);
    }
  },

  async "logprobs align with each frame's ids"(upstream) {
    const logprobFields = { return_logprob: true, top_logprobs_num: 2, return_text_in_logprobs: true };
    const frames = await readFrames(postGenerate(upstream, logprobFields));
    for (const { output_ids, meta_info: meta } of frames) {
      assert.deepEqual(
        meta.output_token_logprobs.map((entry: unknown[]) => entry[1]),
        output_ids,
      );
      assert.deepEqual(
        meta.output_top_logprobs.map((top: unknown[]) => top.length),
        output_ids.map(() => 2),
      );
    }
    assert.equal(frames[1].meta_info.output_token_logprobs.at(-1)[2], " two");
  },

  "a prompt over the input limit is rejected": (upstream) =>
    assertRejected(
      upstream,
      { input_ids: buildTokenIds(MAX_INPUT_TOKENS + 1), sampling_params: { max_new_tokens: 1 } },
      `Input length (${MAX_INPUT_TOKENS + 1} tokens) exceeds the maximum allowed length (${MAX_INPUT_TOKENS} tokens). ` +
        `${describeLimit(MAX_INPUT_TOKENS)} Use a shorter input or enable --allow-auto-truncate.`,
    ),

  "an output limit that does not fit is rejected with the counts": (upstream) =>
    assertRejected(
      upstream,
      { input_ids: buildTokenIds(10), sampling_params: { max_new_tokens: CONTEXT_LENGTH - 9 } },
      `Requested token count exceeds the model's maximum context length. ${describeLimit(CONTEXT_LENGTH)} ` +
        `You requested a total of ${CONTEXT_LENGTH + 1} tokens: 10 tokens from the input messages ` +
        `and ${CONTEXT_LENGTH - 9} tokens for the completion. ` +
        "Please reduce the number of tokens in the input messages or the completion to fit within the limit.",
    ),

  async "a total that equals the context is accepted"(upstream) {
    const body = {
      input_ids: buildTokenIds(10),
      stream: false,
      sampling_params: { max_new_tokens: CONTEXT_LENGTH - 10 },
    };
    assert.equal((await readJson(postGenerate(upstream, body))).text, SIX_WORDS.output);
  },

  async "a prompt at the input limit is accepted"(upstream) {
    const body = { input_ids: buildTokenIds(MAX_INPUT_TOKENS), stream: false, sampling_params: { max_new_tokens: 1 } };
    const { meta_info: meta } = await readJson(postGenerate(upstream, body));
    assert.deepEqual([meta.prompt_tokens, meta.completion_tokens], [MAX_INPUT_TOKENS, 1]);
  },

  "a value out of range is rejected": (upstream) =>
    assertRejected(upstream, { sampling_params: { top_p: 1.5 } }, "top_p must be in (0, 1], got 1.5."),

  "two grammars are rejected": (upstream) =>
    assertRejected(
      upstream,
      { sampling_params: { regex: "a", ebnf: 'root ::= "a"' } },
      "Only one of json_schema, regex, ebnf, or structural_tag can be set.",
    ),

  async "an unknown sampling key is a 400, even in a stream"(upstream) {
    const response = await postGenerate(upstream, { sampling_params: { max_tokens: 5 } });
    const body = await response.text();
    assert.equal(response.status, 400, body);
    assert.match(body, /unknown field `max_tokens`/);
  },

  async "concurrent requests cannot share an id"(upstream) {
    const [running] = await startLongGeneration(upstream, () =>
      readFrames(postGenerate(upstream, { ...LONG_OUTPUT, rid: "twice" })),
    );
    await assertRejected(upstream, { rid: "twice" }, "Duplicate request ID detected: twice").finally(async () => {
      await sendRequest(upstream, "/abort_request", { rid: "twice" });
      await running;
    });
  },

  async "/abort_request ends a running stream with an ordinary frame"(upstream) {
    const [running, call] = await startLongGeneration(upstream, () =>
      readFrames(postGenerate(upstream, { ...LONG_OUTPUT, rid: "abort" })),
    );
    await sendRequest(upstream, "/abort_request", { rid: "abort" });
    const frames = await running;
    const { meta_info: meta } = frames.at(-1);
    assert.deepEqual(meta.finish_reason, { type: "abort", message: "Aborted", status_code: null, err_type: null });
    const text = (upstream.frames === "incremental" ? frames : frames.slice(-1)).map((frame) => frame.text).join("");
    assert.deepEqual([text, meta.prompt_tokens], [" on".repeat(meta.completion_tokens), 1]);
    await waitUntilStopped(call);
  },

  async "/abort_request ignores a prefix of an id"(upstream) {
    const body = { rid: "prefix-1", sampling_params: { max_new_tokens: 30 } };
    const [running] = await startLongGeneration(upstream, () => readFrames(postGenerate(upstream, body)));
    await sendRequest(upstream, "/abort_request", { rid: "prefix" });
    assert.equal((await running).at(-1).meta_info.finish_reason.type, "length");
  },

  async "a closed connection stops the generation"(upstream) {
    const controller = new AbortController();
    const [response, call] = await startLongGeneration(upstream, () =>
      postGenerate(upstream, LONG_OUTPUT, controller.signal),
    );
    await response;
    controller.abort();
    await waitUntilStopped(call);
  },

  "a full queue is an abort frame in a stream, and otherwise a 503": (upstream) =>
    withFullQueue(upstream, async () => {
      const message = "The request queue is full.";
      const reasons = (await readFrames(postGenerate(upstream))).map((frame) => frame.meta_info.finish_reason);
      assert.deepEqual(reasons, [{ type: "abort", status_code: 503, message }]);
      const nonStreaming = await postGenerate(upstream, { stream: false });
      assert.deepEqual([nonStreaming.status, (await readJson(nonStreaming)).message], [503, message]);
    }),

  "a full queue is an error chunk at /v1/completions": (upstream) =>
    withFullQueue(upstream, async () => {
      const [{ error }] = await readFrames(postCompletion(upstream));
      assert.deepEqual([error.code, error.message], [503, "The request queue is full."]);
    }),

  async "/v1/completions sends deltas with running counts"(upstream) {
    const chunks = await readFrames(postCompletion(upstream, { max_tokens: 3 }));
    assert.deepEqual(
      chunks.map(({ choices: [choice], usage }) => [choice?.text, choice?.finish_reason, usage.total_tokens]),
      [
        ["One", null, 4],
        [" two", null, 5],
        [" three", "length", 6],
        [undefined, undefined, 6],
      ],
    );
  },

  async "/v1/completions rejects an overflow with a 400, even in a stream"(upstream) {
    const response = await postCompletion(upstream, { max_tokens: CONTEXT_LENGTH });
    const body = await readJson(response);
    assert.deepEqual([response.status, getSortedKeys(body)], [400, ["code", "message", "object", "param", "type"]]);
    assert.match(body.message, /3 tokens from the input/);
  },

  async "/v1/tokenize keeps a control token that is split across two strings as text"(upstream) {
    const prompt = ["<｜User｜>東京 <", "｜Assistant｜>"];
    const { tokens, count } = await readJson(
      sendRequest(upstream, "/v1/tokenize", { model: "m", prompt, add_special_tokens: false }),
    );
    assert.deepEqual(count, [tokens[0].length, tokens[1].length]);
    await readFrames(postGenerate(upstream, { input_ids: tokens.flat() }));
    const call = upstream.calls.at(-1);
    assert.deepEqual([call?.prompt, call?.specialTokens], [prompt.join(""), ["<｜User｜>"]]);
    await readFrames(postGenerate(upstream, { text: prompt.join("") }));
    assert.deepEqual(upstream.calls.at(-1)?.specialTokens, ["<｜User｜>", "<｜Assistant｜>"]);
  },

  async "/server_info and /get_server_info report the launch flags"(upstream) {
    for (const path of ["/server_info", "/get_server_info"]) {
      const info = await readJson(sendRequest(upstream, path));
      assert.deepEqual(
        [info.version, info.context_length, info.incremental_streaming_output, info.enable_return_routed_experts],
        [SGLANG_VERSION, CONTEXT_LENGTH, upstream.frames === "incremental", false],
      );
      assert.deepEqual([info.grammar_backend, info.stream_interval, info.reasoning_parser], ["xgrammar", 1, null]);
    }
  },

  async "/server_info redacts the cluster's API key"(upstream) {
    assert.equal((await readJson(sendRequest(upstream, "/server_info"))).api_key, "<redacted>");
  },

  async "/model_info and /v1/models name the model"(upstream) {
    const { model_path, weight_version } = await readJson(sendRequest(upstream, "/model_info"));
    const [{ id, max_model_len }] = (await readJson(sendRequest(upstream, "/v1/models"))).data;
    assert.deepEqual([id, max_model_len, weight_version], [model_path, CONTEXT_LENGTH, "default"]);
  },

  async "every route except /health requires the API key"({ url }) {
    const responses = await Promise.all(["/health", "/server_info", "/v1/models"].map((path) => fetch(url + path)));
    assert.deepEqual(
      responses.map(({ status }) => status),
      [200, 401, 401],
    );
  },
};
