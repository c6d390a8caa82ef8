import { describe, expect, it } from "vitest";
import { buildSchedulerError, type MockResponse, QUEUE_FULL } from "../../../src/simulator/mock-response.ts";
import { buildUserMessage, readError, useChat } from "../../support/chat/harness.ts";
import { readSseData } from "../../support/client.ts";
import { mockPausedStream } from "../../support/mock-responses.ts";
import { CLUSTER_KEY } from "../../support/stack.ts";
import { generateEndlessOutput, waitForBackpressure } from "./harness.ts";

const family = "deepseek-v4";
const MAX_BODY_BYTES = 2000;
const { user, clusters, log, getResultForOutput } = await useChat({
  maxBodyBytes: MAX_BODY_BYTES,
  models: {
    v4: { family, frames: "incremental" },
    cumulative: { family },
    keyless: { family, cluster: { apiKeyEnv: undefined } },
    notIncremental: { family, frames: "cumulative", cluster: { frames: "incremental" } },
    notCumulative: { family, frames: "incremental", cluster: { frames: "cumulative" } },
  },
});
const { v4 } = clusters;

describe("a body", () => {
  const buildBodyOfSize = (size: number) => JSON.stringify({ model: "v4", ...buildUserMessage("Hi") }).padEnd(size);
  const postBody = (body: RequestInit["body"]) =>
    fetch(`${user.baseURL}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${user.apiKey}` },
      body,
      duplex: "half",
    });

  it.each([
    [MAX_BODY_BYTES, 200],
    [MAX_BODY_BYTES + 1, 413],
  ])("of %i bytes gets %i, with or without Content-Length", async (size, status) => {
    expect((await readError(postBody(buildBodyOfSize(size)))).status).toBe(status);
    expect((await readError(postBody(new Blob([buildBodyOfSize(size)]).stream()))).status).toBe(status);
  });

  it.each([
    ["", /JSON/],
    ['{"model":', /JSON/],
    ["[]", /object/],
    ["[".repeat(500), /nested/],
    [Buffer.from([0x22, 0xff, 0x22]), /UTF-8/],
  ])("that is not a valid JSON object gets a 400 (%#)", async (body, cause) => {
    expect(await readError(postBody(body))).toMatchObject({ status: 400, message: expect.stringMatching(cause) });
  });
});

describe.each([false, true])("before any output, with stream %s", (stream) => {
  const UNAVAILABLE = { status: 503, retryAfter: "5" };
  const BUSY = { status: 429, code: "rate_limit_exceeded", retryAfter: "1" };

  it.each<[string, MockResponse, object]>([
    ["a server error", { status: 500 }, UNAVAILABLE],
    ["a missing route", { status: 404 }, UNAVAILABLE],
    ["a reset", { end: "reset" }, UNAVAILABLE],
    ["an empty stream", { end: "eof" }, UNAVAILABLE],
    ["an abort", { end: "abort" }, UNAVAILABLE],
    ["a body that is not an event stream", { status: 200, body: "Sign in" }, UNAVAILABLE],
    ["a full queue", QUEUE_FULL, BUSY],
    ["a router's rate limit", { status: 429 }, BUSY],
    ["a bad grammar", buildSchedulerError("Bad regex"), { status: 400, message: expect.stringContaining("Bad regex") }],
    ["a bad grammar that quotes a schema", buildSchedulerError('Bad enum "queue full"'), { status: 400 }],
    ["a bad value", { error: "Bad value" }, { status: 400, code: null }],
    [
      "a context overflow in the scheduler",
      buildSchedulerError("Input length (9 tokens) exceeds the maximum allowed length (8 tokens)."),
      { status: 400, code: "context_length_exceeded" },
    ],
  ])("%s is an HTTP error", async (_, mockResponse, expected) => {
    v4.script = () => mockResponse;
    expect(await readError(user.post({ model: "v4", stream }))).toMatchObject(expected);
  });

  it("a cluster's 401 becomes a 503", async () => {
    expect(await readError(user.post({ model: "keyless", stream }))).toMatchObject(UNAVAILABLE);
  });
});

describe("an interrupted response is reported as an error", () => {
  it.each(["reset", "eof", "abort", { type: "stop", matched: "NaN happened" }] as const)("after %j", async (end) => {
    v4.script = () => ({ output: "One two", end });
    expect((await readError(user.post({ model: "v4" }))).status).toBe(502);

    const resume = mockPausedStream(v4, "One", " two", end);
    const response = await user.post({ model: "v4", stream: true });
    resume();
    const events = await Array.fromAsync(readSseData(response));
    expect(JSON.parse(events.at(-1) ?? "")).toMatchObject({ error: { code: "stream_interrupted" } });
    expect(events.join()).not.toMatch(/\[DONE\]|"finish_reason":"/);
  });

  it("when one choice of two fails, and the other is cancelled", async () => {
    const bothStarted = Promise.withResolvers<void>();
    v4.script = async (call) => {
      if (v4.calls.length === 2) bothStarted.resolve();
      await bothStarted.promise;
      return { output: "One", end: call === v4.calls[0] ? "stall" : "abort" };
    };
    expect((await readError(user.post({ model: "v4", n: 2 }))).status).toBe(502);
    await Promise.all(v4.calls.map((call) => call.closed));
  });
});

describe("frames", () => {
  it.each(["v4", "cumulative"] as const)("with repeated text are decoded correctly from %s", async (model) => {
    expect((await getResultForOutput(model, ["a", "a", "aa", "aaaa"])).content).toBe("a".repeat(8));
  });

  it.each(["notIncremental", "notCumulative"] as const)(
    "that are %s fail without duplicating output",
    async (model) => {
      clusters[model].script = () => ({ output: ["a", "ab", "abc"] });
      expect((await readError(user.post({ model }))).status).toBe(502);
      let receivedContent = "";
      await expect(user.stream({ model }, ({ content }) => (receivedContent = content))).rejects.toThrow(
        "stream_interrupted",
      );
      expect(["", "a"]).toContain(receivedContent);
    },
  );
});

describe("the upstream request", () => {
  it("is cancelled when the client disconnects", async () => {
    v4.script = () => ({ output: generateEndlessOutput(() => " on"), tokenMs: 1 });
    const controller = new AbortController();
    await user.post({ model: "v4", stream: true, n: 2, max_tokens: 1e6 }, { signal: controller.signal });
    await expect.poll(() => v4.calls.map((call) => call.open)).toEqual([true, true]);
    controller.abort();
    // At 1 ms per token, only a cancellation ends these calls within the timeout.
    await expect.poll(() => v4.calls.map((call) => call.open)).toEqual([false, false]);
  });

  it("ends at a stop string", async () => {
    v4.script = () => ({ output: "Go. Halt", end: "stall" });
    expect((await user.stream({ model: "v4", stop: " Halt" })).content).toBe("Go.");
    await v4.lastCall.closed;
  });

  it("is paused by a slow client, without losing output", async () => {
    const [token, tokenCount] = ["x".repeat(32_768), 1500];
    v4.script = () => ({ output: generateEndlessOutput(() => token) });
    const chunks = user.chunks({ model: "v4", stream: true, max_tokens: tokenCount });
    let receivedLength = (await chunks.next()).value.choices[0].delta.content.length;
    await waitForBackpressure(v4.lastCall);
    expect(v4.lastCall.sent).toBeLessThan(tokenCount);
    for await (const { choices } of chunks) receivedLength += choices[0]?.delta.content?.length ?? 0;
    expect(receivedLength).toBe(token.length * tokenCount);
  });
});

it("keeps secrets out of errors, and prompts out of the log", async () => {
  const message = `${v4.url} ${new URL(v4.url).host} 10.1.2.3:30000 ${CLUSTER_KEY}`;
  const mockResponses: MockResponse[] = [
    { error: message },
    { status: 400, body: { message } },
    { status: 500, body: { error: `${message} confidential` } },
    { output: "confidential", end: { type: "abort", message: `${message} confidential` } },
  ];
  const previousLineCount = log.length;
  const errors: unknown[] = [];
  for (const mockResponse of mockResponses) {
    v4.script = () => mockResponse;
    errors.push(await readError(user.post({ model: "v4", ...buildUserMessage("confidential") })));
  }
  await expect
    .poll(() => log.slice(previousLineCount).filter((line) => line.includes("clusterFaults")).length)
    .toBeGreaterThan(1);
  expect(JSON.stringify(errors)).not.toMatch(/127\.0\.0\.1|10\.1\.2\.3/);
  for (const secret of [CLUSTER_KEY, user.apiKey, "confidential"]) {
    expect(JSON.stringify([errors, log])).not.toContain(secret);
  }
});
