import { afterEach, expect, test, vi } from "vitest";
import { MemoryPool } from "../../../src/gateway/memory/pool.ts";
import { MemoryReservation } from "../../../src/gateway/memory/reservation.ts";
import { inlineImages } from "../../../src/gateway/request/images.ts";
import { readBody } from "../../../src/gateway/request/read-body.ts";

const MIB = 1024 * 1024;
const MAX_BODY_BYTES = 20 * MIB;

afterEach(() => vi.useRealTimers());

test.for<[string, Record<string, string>]>([
  ["declared", { "content-length": String(MAX_BODY_BYTES) }],
  ["chunked", {}],
])("a %s upload that stalls is rejected after five minutes", async ([, headers]) => {
  vi.useFakeTimers();
  const stalledInit = { method: "POST", headers, body: new ReadableStream(), duplex: "half" } as const;
  const onRejected = vi.fn();
  readBody(new Request("http://gateway.test/", stalledInit), MAX_BODY_BYTES).catch(onRejected);
  await vi.advanceTimersByTimeAsync(299_000);
  expect(onRejected).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1000);
  expect(onRejected).toHaveBeenCalledWith(expect.objectContaining({ status: 408 }));
});

test("30 requests can each download a 1 MiB image from a mock concurrently", async () => {
  const pool = new MemoryPool();
  const downloads = Array.from({ length: 30 }, () => new TransformStream<Uint8Array, Uint8Array>());
  const requests = downloads.map(({ readable }) => {
    const fetchPublic = async () => new Response(readable, { headers: { "content-type": "image/png" } });
    const memory = new MemoryReservation(pool, MAX_BODY_BYTES);
    return inlineImages(["https://images.example/a.png"], { fetchPublic, snapshot: { clusters: {} } }, memory).finally(
      () => memory.release(),
    );
  });
  const writers = downloads.map(({ writable }) => writable.getWriter());
  await Promise.all(writers.map((writer) => writer.write(new Uint8Array(MIB))));
  for (const [index, writer] of writers.entries()) {
    await writer.close();
    expect((await requests[index])?.[0]?.length).toBeGreaterThan(MIB);
  }
});
