import { expect, test } from "vitest";
import { readSseData } from "../../support/client.ts";
import { buildMessagesRequest } from "../../support/messages/harness.ts";
import { mockPausedStream } from "../../support/mock-responses.ts";
import { createAnthropicClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";

const { user, clusters } = await useStack({
  models: { slow: { family: "deepseek-v4" } },
  intervals: { heartbeatMs: 200 },
});
const sdk = createAnthropicClient(user);

test("a long prefill gets message_start and then a ping", async () => {
  const resume = mockPausedStream(clusters.slow, "", "Late.");
  const types = [];
  for await (const data of readSseData(
    await sdk.messages.create({ ...buildMessagesRequest("slow"), stream: true }).asResponse(),
  )) {
    types.push(JSON.parse(data).type);
    if (types.at(-1) === "ping") resume();
  }
  // A slow machine sends several pings.
  expect([...new Set(types)].slice(0, 3)).toEqual(["message_start", "ping", "content_block_start"]);
  expect(types.at(-1)).toBe("message_stop");
});
