import { afterAll, expect, test } from "vitest";
import { useStack } from "../../support/stack.ts";
import { createSseResponse, startRecordingProxy } from "../../support/transports/recording-proxy.ts";

const upstream = await startRecordingProxy({});
afterAll(upstream.close);
const { user } = await useStack({
  models: {
    raw: { family: "deepseek-v4", cluster: { url: upstream.url } },
    completions: { family: "deepseek-v4", cluster: { url: upstream.url, transport: "completions" } },
  },
});

function mockFrames(...texts: string[]) {
  const frames = texts.map((text, index) => ({
    text,
    output_ids: [index],
    meta_info: { completion_tokens: index + 1, finish_reason: index === texts.length - 1 ? { type: "stop" } : null },
  }));
  upstream.routes["/generate"] = () => createSseResponse(frames);
}

test("frames that give new ids but may repeat their text are never duplicated", async () => {
  mockFrames("One", "One two");
  expect((await user.post({ model: "raw" })).status).toBe(502);
});

test.each([[["One", " two", " two"]], [["*", "**", "**", "b", "*"]], [["", "a", "a", ""]], [["", "a"]]])(
  "incremental frames %j are read whole",
  async (texts) => {
    mockFrames(...texts);
    expect((await user.chat({ model: "raw" })).content).toBe(texts.join(""));
  },
);

test("a full queue that is reported as a missing key is a 429, not a 400", async () => {
  upstream.routes["/v1/completions"] = () => createSseResponse([{ error: { message: "'prompt_tokens'", code: 400 } }]);
  expect((await user.post({ model: "completions" })).status).toBe(429);
});
