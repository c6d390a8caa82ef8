// What a response that is already running may do when its tenant has used its share of memory.
import { expect, it, onTestFinished, vi } from "vitest";
import { isolate } from "../../../src/gateway/isolate.ts";
import { MemoryReservation } from "../../../src/gateway/memory/reservation.ts";
import {
  buildGenerateFrame,
  createOpenStream,
  createSuccessResponse,
  encodeEvents,
  mockModel,
  useMockUpstream,
} from "./mock-upstream.ts";

useMockUpstream();

const MIB = 1024 * 1024;

/** Simulates the tenant's other requests. */
function reserveForSameTenant(bytes: number, mode: "immediate" | "pinned") {
  const memory = new MemoryReservation(isolate.memory, 20 * MIB, "first");
  onTestFinished(() => memory.release());
  memory.reserve(bytes, mode);
}

it("counts buffered output that exceeds the tenant's share", async () => {
  const intervals = vi.spyOn(globalThis, "setInterval");
  const stream = createOpenStream();
  const response = mockModel(() => stream.response).send({ max_tokens: 16_000 });
  await stream.write(encodeEvents(buildGenerateFrame("Hi", { completion_tokens: 10_000 })));
  const [recordProgress] = await vi.waitUntil(() => intervals.mock.calls.find(([, ms]) => ms === 20_000), 10_000);
  reserveForSameTenant(69 * MIB, "pinned");
  const usedBytes = isolate.memory.getUsedBytes(Date.now());
  (recordProgress as () => void)();
  const addedBytes = isolate.memory.getUsedBytes(Date.now()) - usedBytes;
  const lastFrame = buildGenerateFrame(".", { completion_tokens: 10_001, finish_reason: { type: "stop" } });
  await stream.write(encodeEvents(lastFrame, "[DONE]"));
  await response;
  expect(addedBytes).toBeGreaterThanOrEqual(360_000);
});

it("continues a broken stream in free memory beyond the tenant's share", async () => {
  const stream = createOpenStream();
  const model = mockModel((cluster) => (cluster === "near" ? stream.response : createSuccessResponse()));
  const response = model.send({ stream: true, messages: [{ role: "user", content: "word ".repeat(80_000) }] });
  await stream.write(encodeEvents(buildGenerateFrame("Hi")));
  const text = (await response).text();
  reserveForSameTenant(74 * MIB, "immediate");
  await stream.write(encodeEvents("{"));
  expect(await text).toContain('"finish_reason":"stop"');
  expect(model.calledClusters).toEqual(["near", "far"]);
});
