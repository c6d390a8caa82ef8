// The gateway reads ahead when frames arrive in a burst. That must not change the response.
import { expect, it } from "vitest";
import { useChat } from "../../support/chat/harness.ts";
import { generateEndlessOutput, waitForBackpressure } from "./harness.ts";

const { user, clusters } = await useChat({ models: { m: { family: "deepseek-v4", frames: "incremental" } } });
const output = Array.from({ length: 3001 }, (_, index) => `${index}é `);
const request = { model: "m", max_tokens: 1_000_000 };

it("delivers a whole backlog", async () => {
  clusters.m.script = () => ({ output, backlog: "burst" });
  expect(await user.stream(request)).toMatchObject({ content: output.join(""), finish: "stop" });
});

it("flushes the backlog when the cluster stalls", async () => {
  clusters.m.script = () => ({ output, backlog: "burst", end: "stall" });
  let content = "";
  for await (const { choices } of user.chunks(request)) {
    content += choices[0].delta.content;
    if (content.length >= output.join("").length) break;
  }
  expect(content).toBe(output.join(""));
});

it("reports an error when the connection resets after the backlog", async () => {
  clusters.m.script = () => ({ output, backlog: "burst", end: "reset" });
  await expect(user.stream(request)).rejects.toThrow(/was interrupted/);
});

it("applies backpressure for a slow client, and cancels the upstream request when it disconnects", async () => {
  clusters.m.script = () => ({ output: generateEndlessOutput((index) => `${index} `.repeat(100)) });
  const controller = new AbortController();
  const response = await user.post({ ...request, stream: true }, { signal: controller.signal });
  const call = clusters.m.lastCall;
  await waitForBackpressure(call);
  expect([response.status, call.open]).toEqual([200, true]);
  controller.abort();
  await call.closed;
});
