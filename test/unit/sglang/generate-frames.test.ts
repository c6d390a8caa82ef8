import { expect, test } from "vitest";
import type { Cluster } from "../../../src/sglang/cluster.ts";
import { GenerateFrameDecoder } from "../../../src/sglang/generate-frames.ts";

test("logprobs that run ahead of a cumulative frame's completion_tokens are not duplicated", () => {
  const decoder = new GenerateFrameDecoder({} as Cluster, "cumulative");
  const output_token_logprobs = ["a", "b"].map((token, id) => [-1, id, token]);
  const tokensPerFrame = ["a", "ab"].map((text) => {
    const meta_info = { completion_tokens: text.length, output_token_logprobs };
    const frame = decoder.decode(JSON.stringify({ text, output_ids: [0, 1], meta_info }));
    return frame?.logprobs?.map(({ token }) => token);
  });
  expect(tokensPerFrame).toEqual([["a"], ["b"]]);
});
