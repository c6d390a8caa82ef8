import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LEASE_MS, MemoryPool } from "../../../src/gateway/memory/pool.ts";

function createConsumer(bytes: number, evictableBytes = 0) {
  return {
    bytes,
    evictableBytes,
    pinnedBytes: 0,
    tenantId: "acme",
    isUploading: false,
    evict() {
      this.bytes -= this.evictableBytes;
      this.evictableBytes = 0;
    },
  };
}

test("the lease of a terminated request expires, and a renewed lease does not", () => {
  const pool = new MemoryPool();
  const [terminated, active] = [createConsumer(70), createConsumer(20)];
  for (const consumer of [terminated, active]) pool.renewLease(consumer, 0);
  pool.renewLease(active, LEASE_MS);
  expect([pool.getUsedBytes(LEASE_MS), pool.getUsedBytes(LEASE_MS + 1)]).toEqual([90, 20]);
});

test("the largest evictable buffers are evicted first, and no more than necessary", () => {
  const pool = new MemoryPool();
  const consumers = [createConsumer(10, 10), createConsumer(40, 30), createConsumer(20, 20), createConsumer(30)];
  for (const consumer of consumers) pool.renewLease(consumer, 0);
  expect([pool.canShrinkTo(40, 0), pool.canShrinkTo(39, 0)]).toEqual([true, false]);
  pool.shrinkTo(60, 0);
  expect(consumers.map(({ bytes }) => bytes)).toEqual([10, 10, 0, 30]);
});

test("however tenants open responses, each leaves a quarter of the free memory to the next", () => {
  const responses = fc.array(fc.integer({ min: 1, max: 4000 }), { minLength: 1, maxLength: 200, size: "max" });
  const property = fc.property(fc.array(responses, { minLength: 1, maxLength: 2 }), (tenants) => {
    const pool = new MemoryPool();
    let freeBytes = 100_000;
    for (const [tenantIndex, sizes] of tenants.entries()) {
      const freeBefore = freeBytes;
      for (const bytes of sizes) {
        const response = { ...createConsumer(bytes), tenantId: `tenant-${tenantIndex}` };
        if (!pool.canPin(response, bytes, 100_000, 0)) continue;
        pool.renewLease(response, 0);
        response.pinnedBytes = bytes;
        freeBytes -= bytes;
      }
      expect(freeBytes).toBeLessThan(freeBefore);
      expect(freeBytes).toBeGreaterThanOrEqual(freeBefore / 4);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
