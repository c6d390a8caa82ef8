// Memory that a request needs after its body was admitted counts toward its tenant's share too.
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { MemoryPool } from "../../../src/gateway/memory/pool.ts";
import { MemoryReservation } from "../../../src/gateway/memory/reservation.ts";
import { inlineImages } from "../../../src/gateway/request/images.ts";

const MIB = 1024 * 1024;

const pool = new MemoryPool();

function createMemory(tenantId: string) {
  const memory = new MemoryReservation(pool, 20 * MIB, tenantId);
  onTestFinished(() => memory.release());
  return memory;
}

/** A request with a small body, whose mock image host sends 2 MiB and then stalls. Returns its error, if any. */
async function startStalledDownload(tenantId: string) {
  const memory = createMemory(tenantId);
  memory.reserve(200, "upload");
  const body = new ReadableStream({ start: (controller) => controller.enqueue(new Uint8Array(2 * MIB)) });
  const fetchPublic = async () => new Response(body, { headers: { "content-type": "image/png" } });
  const images = inlineImages(["https://images.example/a.png"], { fetchPublic, snapshot: { clusters: {} } }, memory);
  return Promise.race([images.catch((error) => error), setImmediate()]);
}

test("one tenant's stalled image downloads leave memory for another tenant", async () => {
  const errors = [];
  for (let index = 0; index < 60; index++) errors.push(await startStalledDownload("first"));
  expect(errors.slice(0, 30).filter(Boolean)).toEqual([]);
  expect(errors.at(-1)).toMatchObject({ status: 429 });

  expect(await startStalledDownload("second")).toBeUndefined();
  // A promise would mean that the 2 MiB body has to wait.
  expect(createMemory("second").reserve(2 * MIB, "upload")).toBeUndefined();
});
