// What SGLang does under flags that an operator may have set, or left out.
import { afterAll, expect, test } from "vitest";
import { useStack } from "../../support/stack.ts";
import { createSseResponse, startRecordingProxy } from "../../support/transports/recording-proxy.ts";

const flags = { incremental_streaming_output: true, enable_deterministic_inference: true, reasoning_parser: null };
const sglang = await startRecordingProxy({ "/server_info": () => Response.json(flags) });
afterAll(sglang.close);
const { user } = await useStack({
  models: {
    raw: { family: "deepseek-v4", cluster: { url: sglang.url } },
    chat: { family: "deepseek-v4", cluster: { url: sglang.url, transport: "chat" } },
  },
});

function mockFinishReason(finish_reason: object) {
  sglang.posts.length = 0;
  sglang.routes["/generate"] = () =>
    createSseResponse([{ text: "Hi", meta_info: { completion_tokens: 1, finish_reason } }]);
}

test("choices without a seed differ under deterministic inference, and a client's seed is kept", async () => {
  mockFinishReason({ type: "stop" });
  await user.complete({ model: "raw", n: 2 });
  await user.complete({ model: "raw", seed: 7 });
  const [first, second, seeded] = sglang.posts.map(({ body }) => body.sampling_params.sampling_seed);
  expect(first).not.toBe(second);
  expect(seeded).toBe(7);
});

test.each(["Request waiting timeout reached.", "The request is aborted by a higher priority request."])(
  "%j is a full queue, not a failure",
  async (message) => {
    mockFinishReason({ type: "abort", status_code: 503, message });
    expect((await user.post({ model: "raw" })).status).toBe(429);
  },
);

test("a thinking budget is enforced on a chat route that has no reasoning parser", async () => {
  const chunks = Array.from({ length: 100 }, (_, index) => ({
    choices: [{ delta: { content: ` ${index}` } }],
    usage: { prompt_tokens: 1, completion_tokens: index + 1 },
  }));
  sglang.routes["/v1/chat/completions"] = () => createSseResponse(chunks);
  const result = await user.stream({ model: "chat", thinking: { type: "enabled", budget_tokens: 3 } });
  expect(result).toMatchObject({ reasoning: " 0 1 2", content: "", finish: "length" });
});
