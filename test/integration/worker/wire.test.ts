// Timeouts and exact bytes, which the simulator cannot test. The clock and the cluster's `fetch` are mocked.
import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeAll, beforeEach, expect, it, vi } from "vitest";
import app from "../../../src/index.ts";
import { applyConfig } from "./apply-config.ts";
import { KEYS } from "./config.ts";

beforeAll(applyConfig);
beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] }));
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** Sends a request with the extra JSON `members`, and resolves once the cluster has it. */
async function sendRequest(members: string, readsBody = true) {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  const received = Promise.withResolvers<string>();
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => {
    if (!String(url).endsWith("/generate")) return Response.json({ incremental_streaming_output: true });
    init?.signal?.addEventListener("abort", () => void writer.abort().catch(() => {}));
    received.resolve(new TextDecoder().decode(init?.body as Uint8Array));
    return new Response(readable);
  });
  const request = new Request("https://sluice.test/v1/chat/completions", {
    method: "POST",
    headers: { authorization: `Bearer ${KEYS.everything}` },
    body: `{"model": "deepseek", "messages": [{"role": "user", "content": "Hi"}], ${members}}`,
  });
  const response = Promise.resolve(app.fetch(request, env, createExecutionContext()));

  let completion_tokens = 0;
  async function writeFrame(text: string, meta: object = {}) {
    const frame = { text, meta_info: { completion_tokens: ++completion_tokens, ...meta } };
    await writer.write(new TextEncoder().encode(`data: ${JSON.stringify(frame)}\n\n`));
  }
  async function finishStream(text: string, meta: object = {}) {
    await writeFrame(text, { finish_reason: { type: "length" }, ...meta });
    await writer.close();
  }
  const body = response.then(async (result) => (readsBody ? new TextDecoder().decode(await result.arrayBuffer()) : ""));
  return { sent: await received.promise, response, body, writeFrame, finishStream };
}

const advanceSeconds = (seconds: number) => vi.advanceTimersByTimeAsync(seconds * 1000);

it("sends a heartbeat every 8 s while a stream is idle", async () => {
  const { body, finishStream } = await sendRequest('"stream": true');
  await advanceSeconds(23);
  await finishStream("Late");
  expect(await body).toMatch(/^(: keep-alive\n\n){2}data: .*"Late".*\[DONE\]\n\n$/s);
});

it.each([
  [5, ""],
  [20, "\n\n"],
])("prefixes an unstreamed response that takes %i s with %j", async (seconds, expectedPrefix) => {
  const { body, writeFrame, finishStream } = await sendRequest('"stream": false');
  for (let elapsed = 0; elapsed < seconds; elapsed += 5) {
    await writeFrame("a");
    await advanceSeconds(5);
  }
  await finishStream(".");
  expect(/^\n*(?=\{)/.exec(await body)?.[0]).toBe(expectedPrefix);
});

it.each([
  ["before the first token", "", 61, "server_is_overloaded"],
  ["between tokens", "One", 31, "stream_interrupted"],
])("times out on a cluster that stalls %s", async (_, text, seconds, code) => {
  const { body, writeFrame } = await sendRequest('"stream": true');
  if (text) await writeFrame(text);
  await advanceSeconds(seconds);
  expect(await body).toContain(code);
  expect(await body).not.toContain("[DONE]");
});

it("ends the generation of a client that has read nothing for two minutes", async () => {
  const { writeFrame } = await sendRequest('"stream": true', false);
  await writeFrame("a".repeat(100_000));
  await advanceSeconds(100);
  const next = writeFrame("b").then(
    () => "read",
    () => "closed",
  );
  expect(await Promise.race([next, "waiting"])).toBe("waiting");
  await advanceSeconds(40);
  expect(await next).toBe("closed");
});

it.each(["9223372036854775807", "-9007199254740993"])("forwards every digit of the seed %s", async (seed) => {
  const { sent, body, finishStream } = await sendRequest(`"seed": ${seed}`);
  await finishStream(".");
  await body;
  expect(sent).toContain(`"sampling_seed":${seed},`);
});

it("returns logprobs for each token of a multi-token character, but not for the end token", async () => {
  const { body, writeFrame, finishStream } = await sendRequest('"logprobs": true');
  const buildLogprobs = (...tokens: string[]) => ({ output_token_logprobs: tokens.map((token) => [-1, 1, token]) });
  await writeFrame("", buildLogprobs("\uFFFD"));
  await finishStream("😀<｜end▁of▁sentence｜>", buildLogprobs("\uFFFD", "<｜end▁of▁sentence｜>"));
  const fragment = { token: "\uFFFD", bytes: null };
  expect(JSON.parse(await body).choices).toMatchObject([
    { message: { content: "😀" }, logprobs: { content: [fragment, fragment] } },
  ]);
});
