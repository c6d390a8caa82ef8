import { expect, it } from "vitest";
import { mockPausedStream } from "../../support/mock-responses.ts";
import { createOpenAiClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";

const model = "deepseek-v4";
const { user, clusters } = await useStack({ models: { [model]: { family: model } }, intervals: { heartbeatMs: 200 } });
const { responses } = createOpenAiClient(user);
const cluster = clusters[model];

it("sends heartbeats before and during the output, which the SDK's stream helper accepts", async () => {
  const startPausedStream = (head: string) => {
    const resume = mockPausedStream(cluster, head, "late.");
    let inProgressCount = 0;
    const stream = responses.stream({ model, input: "Hi" });
    const response = stream
      .on("response.in_progress", () => ++inProgressCount === (head ? 2 : 1) && resume())
      .finalResponse();
    return { stream, response };
  };
  const midOutput = startPausedStream("Early and ");
  await midOutput.stream.emitted("response.output_text.delta");
  const beforeOutput = startPausedStream("");
  expect((await midOutput.response).output_text).toBe("Early and late.");
  expect((await beforeOutput.response).output_text).toBe("late.");
});
