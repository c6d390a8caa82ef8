import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { QUEUE_FULL } from "../../../src/simulator/simulator.ts";
import { readFrames, readJsonBody, startTestSimulator } from "../../support/simulator/harness.ts";

const THREE_TOKENS = { output: ["a", "b", "c"] };
const getFrameTexts = (frames: { text: string }[]) => frames.map((frame) => frame.text);

describe("frames", () => {
  test.each([
    ["incremental", ["a", "b", "c", ""], 1],
    ["cumulative", ["a", "ab", "abc", "abc"], 4],
  ] as const)(
    "%s frames end with an end-of-turn token that is counted but has no text",
    async (kind, expected, lastIdCount) => {
      const { simulator, frames } = await startTestSimulator({ frames: kind });
      simulator.script = () => ({ ...THREE_TOKENS, cachedTokens: 1 });
      const received = await frames({ rid: "r1" });
      expect(getFrameTexts(received)).toEqual(expected);
      const { output_ids, meta_info } = received.at(-1);
      expect(output_ids).toHaveLength(lastIdCount);
      expect(meta_info).toMatchObject({ id: "r1", prompt_tokens: 1, completion_tokens: 4, cached_tokens: 1 });
      expect(meta_info.finish_reason).toEqual({ type: "stop", matched: output_ids.at(-1) });
    },
  );

  test("stream_interval sends the first token at once and then groups", async () => {
    const { simulator, frames } = await startTestSimulator();
    simulator.script = () => ({ output: [..."abcdef"] });
    expect(getFrameTexts(await frames({ sampling_params: { stream_interval: 3 } }))).toEqual(["a", "bcd", "ef"]);
  });

  test.each([
    [undefined, 128],
    [5, 5],
    [null, 201],
  ])("max_new_tokens %s gives %i tokens", async (max_new_tokens, count) => {
    const { simulator, post } = await startTestSimulator();
    simulator.script = () => ({ output: Array(200).fill("x") });
    const { meta_info } = await readJsonBody(post("/generate", { text: "Hi", sampling_params: { max_new_tokens } }));
    expect(meta_info.completion_tokens).toBe(count);
    expect(meta_info.finish_reason.type).toBe(max_new_tokens === null ? "stop" : "length");
  });

  test("special tokens are dropped unless skip_special_tokens is false", async () => {
    const { simulator, frames } = await startTestSimulator();
    simulator.script = () => ({ output: "a<|sep|>b" });
    expect(getFrameTexts(await frames()).join("")).toBe("ab");
    expect(getFrameTexts(await frames({ sampling_params: { skip_special_tokens: false } })).join("")).toBe("a<|sep|>b");
  });

  test("logprobs align with each frame's tokens", async () => {
    const { simulator, frames } = await startTestSimulator();
    simulator.script = () => THREE_TOKENS;
    const [, second] = await frames({ return_logprob: true, top_logprobs_num: 2, return_text_in_logprobs: true });
    expect(second.meta_info.output_token_logprobs).toEqual([[expect.any(Number), second.output_ids[0], "b"]]);
    expect(second.meta_info.output_top_logprobs[0]).toHaveLength(2);
  });

  test.each([
    [undefined, 4],
    ["burst", 4],
    ["packed", 1],
  ] as const)("with backlog %s, four frames take %i HTTP chunks", async (backlog, chunkCount) => {
    const { simulator } = await startTestSimulator();
    simulator.script = () => ({ ...THREE_TOKENS, backlog });
    const body = '{"text":"Hi","stream":true}';
    const socket = connect(Number(new URL(simulator.url).port), "127.0.0.1");
    socket.write(
      `POST /generate HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
    );
    expect((await text(socket)).match(/\r\n[\da-f]+\r\ndata: /g)).toHaveLength(chunkCount);
  });

  test("the chat route has the same tokens in as many frames", async () => {
    const { simulator, post } = await startTestSimulator();
    simulator.script = () => THREE_TOKENS;
    const received = await readFrames(await post("/v1/chat/completions", { messages: [], stream: true }));
    expect(received.map((frame) => frame.choices[0].delta.content)).toEqual(["a", "b", "c", ""]);
    expect(received.at(-1).usage.completion_tokens).toBe(4);
  });
});

describe("rejections", () => {
  test("an unknown sampling key is a 400, even when streaming", async () => {
    const { stream } = await startTestSimulator();
    const response = await stream({ sampling_params: { max_tokens: 5 } });
    expect(response.status).toBe(400);
    expect(await response.text()).toContain("unknown field `max_tokens`");
  });

  test.each([
    [10, { max_new_tokens: 11 }, "a total of 21 tokens: 10 tokens from the input messages and 11 tokens"],
    [15, { max_new_tokens: 1 }, "Input length (15 tokens) exceeds the maximum allowed length (14 tokens)."],
    [1, { top_p: 0 }, "top_p must be in (0, 1], got 0."],
    [1, { regex: "a", ebnf: "b" }, "Only one of"],
  ])("%i tokens with %j: HTTP 200 when streaming, else 400", async (length, sampling_params, message) => {
    const { stream } = await startTestSimulator({ contextLength: 20 });
    for (const status of [200, 400]) {
      const response = await stream({ text: ".".repeat(length), sampling_params, stream: status === 200 });
      expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(message)]);
    }
  });

  test("a full queue is an abort frame when streaming, else a 503", async () => {
    const { simulator, stream, frames } = await startTestSimulator();
    simulator.script = () => QUEUE_FULL;
    expect(await frames()).toMatchObject([{ meta_info: { finish_reason: { type: "abort", status_code: 503 } } }]);
    expect((await stream({ stream: false })).status).toBe(503);
  });

  test("the API key is required for every route except /health", async () => {
    const { get } = await startTestSimulator({ apiKey: "k" });
    const responses = [get("/health"), get("/model_info"), get("/model_info", { authorization: "Bearer k" })];
    expect((await Promise.all(responses)).map(({ status }) => status)).toEqual([200, 401, 200]);
  });
});

describe("faults", () => {
  test("an HTTP status", async () => {
    const { simulator, stream } = await startTestSimulator();
    simulator.script = () => ({ status: 502 });
    expect((await stream()).status).toBe(502);
  });

  test("a reset fails the read", async () => {
    const { simulator, frames } = await startTestSimulator();
    simulator.script = () => ({ ...THREE_TOKENS, after: 2, end: "reset" });
    await expect(frames()).rejects.toThrow();
    expect(simulator.lastCall.sent).toBe(2);
  });

  test("an early EOF ends the stream with no finish reason", async () => {
    const { simulator, frames } = await startTestSimulator();
    simulator.script = () => ({ ...THREE_TOKENS, after: 2, end: "eof" });
    expect((await frames()).map((frame) => frame.meta_info.finish_reason)).toEqual([null, null]);
  });

  test("a stall lasts until /abort_request names the request", async () => {
    const { simulator, stream, post, frames } = await startTestSimulator();
    simulator.script = () => ({ ...THREE_TOKENS, after: 2, end: "stall" });
    const response = await stream({ rid: "r12" });
    await expect.poll(() => simulator.lastCall.sent).toBe(2);
    expect(await frames({ rid: "r12" })).toMatchObject([{ error: { message: expect.stringContaining("Duplicate") } }]);
    await post("/abort_request", { rid: "r12" });
    const received = await readFrames(response);
    expect(getFrameTexts(received)).toEqual(["a", "b", ""]);
    expect(received.at(-1).meta_info.finish_reason.type).toBe("abort");
  });

  test("an abort in the queue repeats the text", async () => {
    const { simulator, frames } = await startTestSimulator();
    simulator.script = () => ({ ...THREE_TOKENS, after: 2, end: "abort" });
    expect(getFrameTexts(await frames())).toEqual(["a", "b", "ab"]);
  });

  test("a client disconnect stops the generation", async () => {
    const { simulator, stream } = await startTestSimulator();
    let isStopped = false;
    function* generateEndlessOutput() {
      try {
        for (;;) yield "x";
      } finally {
        isStopped = true;
      }
    }
    simulator.script = () => ({ output: generateEndlessOutput() });
    const controller = new AbortController();
    await stream({ sampling_params: { max_new_tokens: null } }, controller.signal);
    controller.abort();
    await simulator.lastCall.closed;
    await expect.poll(() => isStopped).toBe(true);
  });

  test("a path in missingRoutes responds with 404", async () => {
    const { get } = await startTestSimulator({ missingRoutes: ["/server_info"] });
    expect((await get("/server_info")).status).toBe(404);
    expect((await get("/get_server_info")).status).toBe(200);
  });
});

describe("calls", () => {
  test("a special token that is split across segments reaches the model as text", async () => {
    const { simulator, post, frames } = await startTestSimulator();
    simulator.script = () => THREE_TOKENS;
    const { tokens } = await readJsonBody(post("/v1/tokenize", { prompt: ["<｜User｜>東京 <", "｜Assistant｜>"] }));
    await frames({ input_ids: tokens.flat() });
    expect(simulator.lastCall).toMatchObject({
      prompt: "<｜User｜>東京 <｜Assistant｜>",
      specialTokens: ["<｜User｜>"],
    });
    await frames({ text: simulator.lastCall.prompt });
    expect(simulator.lastCall.specialTokens).toEqual(["<｜User｜>", "<｜Assistant｜>"]);
  });

  test("only the latest 64 are recorded", async () => {
    const { simulator, frames } = await startTestSimulator();
    simulator.script = () => ({});
    for (let index = 0; index < 70; index++) await frames({ text: String(index) });
    expect(simulator.calls).toHaveLength(64);
    expect(simulator.lastCall.prompt).toBe("69");
  });
});
