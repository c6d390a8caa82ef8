import { expect, it, onTestFinished } from "vitest";
import { isolate } from "../../../src/gateway/isolate.ts";
import { MemoryReservation } from "../../../src/gateway/memory/reservation.ts";
import { INTERVALS } from "../../../src/runtime/intervals.ts";
import { buildGenerateFrame, createOpenStream, encodeEvents, mockModel, useMockUpstream } from "./mock-upstream.ts";

useMockUpstream();

const MIB = 1024 * 1024;

it("a stream that fails after only heartbeats sends no unbilled output", async () => {
  const { heartbeatMs } = INTERVALS;
  INTERVALS.heartbeatMs = 50;
  onTestFinished(() => void Object.assign(INTERVALS, { heartbeatMs }));
  const stream = createOpenStream();
  const model = mockModel(() => stream.response);
  const response = await model.send({ stream: true, messages: [{ role: "user", content: "word ".repeat(80_000) }] });
  const text = response.text();
  await stream.write("\n");

  // Evicts the prompt, so that the choice cannot restart.
  const memory = new MemoryReservation(isolate.memory, 20 * MIB, "second");
  memory.reserve(99.9 * MIB, "immediate");
  memory.release();
  await stream.write(encodeEvents(buildGenerateFrame("Unbilled"), "{"));

  expect(await model.getLogLine()).toMatchObject({ error: "broken-stream", completionTokens: 0 });
  expect(await text).not.toContain("Unbilled");
});
