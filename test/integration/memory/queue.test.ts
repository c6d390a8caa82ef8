import { afterEach, expect, test, vi } from "vitest";
import { BYTES_PER_BODY_BYTE } from "../../../src/gateway/memory/estimates.ts";
import { MemoryPool } from "../../../src/gateway/memory/pool.ts";
import { MemoryReservation } from "../../../src/gateway/memory/reservation.ts";
import { INTERVALS } from "../../../src/runtime/intervals.ts";

const MIB = 1024 * 1024;
const wait = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

/** Simulates 400 requests of 400 KB that arrive together. Returns how many were rejected. */
async function countRejections(tenantCount: number, uploadMs: number, sendMs = 1) {
  vi.useFakeTimers();
  vi.stubGlobal("scheduler", { wait });
  const sendAt = Date.now() + sendMs;
  const pool = new MemoryPool();
  const results = Promise.allSettled(
    Array.from({ length: 400 }, async (_, index) => {
      const memory = new MemoryReservation(pool, 20 * MIB, `tenant-${index % tenantCount}`);
      await memory.reserve(400_000, "upload");
      await wait(uploadMs);
      await memory.reserve(400_000 * (BYTES_PER_BODY_BYTE - 1), "deferrable");
      memory.release("transient");
      // The response stays open.
      memory.reserve(16 * 1024, "pinned");
      const prompt = { bytes: 800_000, isEvictable: false, evict: () => Object.assign(prompt, { bytes: 0 }) };
      memory.retain(prompt);
      await wait(Math.max(1, sendAt - Date.now()));
      prompt.isEvictable = true;
    }),
  );
  await vi.advanceTimersByTimeAsync(INTERVALS.memoryWaitTimeoutMs);
  return (await results).filter(({ status }) => status === "rejected").length;
}

test.for([1, 2])("uploads of %i tenants that fill the pool do not deadlock", async (tenantCount) => {
  expect(await countRejections(tenantCount, 200)).toBe(0);
});

test("queued requests outlast the stall timeout while unsent prompts fill the pool", async () => {
  expect(await countRejections(1, 200, INTERVALS.memoryStallTimeoutMs + 1000)).toBe(0);
});

test("queued requests are rejected if no upload finishes within the stall timeout", async () => {
  expect(await countRejections(1, INTERVALS.memoryStallTimeoutMs + 1000)).toBeGreaterThan(0);
});
