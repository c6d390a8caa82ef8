import { expect, test } from "vitest";
import type { Cluster } from "../../../src/sglang/cluster.ts";
import { classifyUpstreamError } from "../../../src/sglang/upstream-error.ts";

const cluster = { secrets: [] as string[] } as Cluster;

test.each([
  ["0.5", "maximum context length of 100 tokens."],
  ["1.0", "maximum context length. This model's maximum context length is 100 tokens on this server."],
])("the available output tokens are parsed from the overflow error of SGLang %s", (_, limit) => {
  const counts = "You requested a total of 110 tokens: 30 tokens from the input messages and 80 tokens";
  const error = classifyUpstreamError(cluster, 400, `Requested token count exceeds the model's ${limit} ${counts}`);
  expect([error.kind, error.availableOutputTokens]).toEqual(["overflow", 69]);
});
