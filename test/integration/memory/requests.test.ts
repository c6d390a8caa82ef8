import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, test } from "vitest";
import { startUpstream, type Upstream } from "../../../bench/memory/upstream.ts";
import type { ConfigInput } from "../../../src/config/schema.ts";
import { LEASE_MS } from "../../../src/gateway/memory/pool.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { buildUserMessage } from "../../support/chat/harness.ts";
import { readStatus } from "../../support/read-status.ts";
import { useGatewayWithTenants } from "../../support/stack.ts";

const MIB = 1024 * 1024;
const MAX_BODY_BYTES = 20 * MIB;
/** Longer than the test timeout, so a deadlock fails as a hang. */
const NO_TIMEOUT_MS = 600_000;

const upstreams = {
  healthy: await startUpstream({ tokens: 1 }),
  endless: await startUpstream({ tokens: 128, pause: "stream" }),
  concurrent: await startUpstream({ tokens: 1, pause: "prefill" }),
  failing: await startUpstream({ tokens: 1, pause: "prefill" }),
  broken: await startUpstream({ tokens: 1024, pause: "stream" }),
  vision: await startUpstream({ tokens: 1024, pause: "stream" }),
  down: await startUpstream({ tokens: 1 }),
};
const config = { clusters: {}, models: {} } as Required<ConfigInput>;
for (const [id, { url }] of Object.entries(upstreams)) {
  config.clusters[id] = { url, region: id };
  const clusters = ["failing", "broken", "vision"].includes(id) ? [id, "healthy"] : [id];
  const family = id === "vision" ? "kimi-k3" : "deepseek-v4";
  config.models[id] = {
    stable: "a",
    versions: { a: { ...buildSimulatedVersion(family), thinking: false, clusters } },
  };
}
// A heartbeat commits the status 200, which would hide the errors that a slow machine reaches late.
const useGateway = (memoryStallTimeoutMs: number) =>
  useGatewayWithTenants(
    config,
    { other: {} },
    { heartbeatMs: NO_TIMEOUT_MS, memoryStallTimeoutMs, memoryWaitTimeoutMs: NO_TIMEOUT_MS },
  );
// One gateway queues a request until there is memory, and the other rejects it at once, so no result depends on speed.
const [queueing, rejecting] = await Promise.all([useGateway(NO_TIMEOUT_MS), useGateway(0)]);
const { user, other } = queueing.tenants;
upstreams.down.close();
afterAll(() => {
  for (const upstream of Object.values(upstreams)) upstream.close();
});

const buildText = (bytes: number) => "".padEnd(bytes, "word ");
/** Parsing it needs nearly the whole pool, so it is served only if no other memory is reserved. */
const buildLargestBody = (fields: object = {}) =>
  JSON.stringify({ model: "healthy", ...buildUserMessage("Hi"), ...fields }).padEnd(MAX_BODY_BYTES);
/** A response pins its schemas until it ends, so they cannot be evicted. */
const buildLargeSchemaRequest = (model: string) => ({
  model,
  tools: [{ type: "function", function: { name: "f", parameters: { description: buildText(15 * MIB) } } }],
});

/** The poll ends before a leaked reservation's lease could expire, which would hide the leak. */
async function expectMemoryReleased() {
  const getStatus = () => readStatus(rejecting.tenants.other.post(buildLargestBody()));
  await expect.poll(getStatus, { timeout: LEASE_MS / 2 }).toBe(200);
}

function openRequest(client, headers: Record<string, number> = {}) {
  const options = { method: "POST", headers: { authorization: `Bearer ${client.apiKey}`, ...headers } };
  return request(`${client.baseURL}/chat/completions`, options).on("error", () => {});
}

/** Sends only headers: workerd closes a connection whose body is unread, and a write could fail before the response. */
async function expectLargestBodyRejected() {
  const post = openRequest(rejecting.tenants.other, { "content-length": MAX_BODY_BYTES });
  post.flushHeaders();
  const [response] = await once(post, "response");
  expect([response.statusCode, response.headers["retry-after"]]).toEqual([429, "2"]);
  expect(await json(response)).toMatchObject({ error: { code: "rate_limit_exceeded" } });
  post.destroy();
}

/** Without a `content-length`. */
async function postChunked(client, body: string) {
  const post = openRequest(client);
  post.write(body);
  const [response] = await once(post.end(), "response");
  return response.resume().statusCode;
}

async function stallUpload(client, headers: Record<string, number>) {
  const post = openRequest(client, headers);
  await new Promise((resolve) => post.write(buildText(MAX_BODY_BYTES - 1), resolve));
  return { disconnect: () => post.socket?.resetAndDestroy() };
}

function waitUntilPaused({ events }: Upstream, count: number) {
  return new Promise<void>((resolve) => {
    let pausedCount = 0;
    events.addEventListener("paused", () => ++pausedCount === count && resolve());
  });
}

describe("memory is released", () => {
  const { user } = rejecting.tenants;
  const countTokens = (body: string) =>
    fetch(`${user.baseURL}/messages/count_tokens`, { method: "POST", headers: { "x-api-key": user.apiKey }, body });
  const segmentedRequest = { model: "healthy", ...buildUserMessage(`<｜User｜>${buildText(8 * MIB)}`) };

  test.for<[string, number, () => Promise<number | undefined>]>([
    ["a response", 200, () => readStatus(user.post(buildLargeSchemaRequest("healthy")))],
    ["a stream", 200, () => readStatus(user.post({ ...buildLargeSchemaRequest("healthy"), stream: true }))],
    ["a cluster's failure", 503, () => readStatus(user.post(buildLargeSchemaRequest("down")))],
    ["bad JSON", 400, () => readStatus(user.post(buildText(MAX_BODY_BYTES)))],
    ["an unknown model", 404, () => readStatus(user.post(buildLargestBody({ model: "none" })))],
    ["a rejected count", 404, () => readStatus(countTokens(buildLargestBody({ model: "none" })))],
    ["a count that could never fit", 413, () => readStatus(countTokens(JSON.stringify(segmentedRequest)))],
    ["too many values", 413, () => readStatus(user.post({ model: "healthy", metadata: Array(3_000_000).fill([]) }))],
    [
      "too many choices",
      413,
      () => readStatus(user.post({ model: "healthy", n: 8, ...buildUserMessage(buildText(15 * MIB)) })),
    ],
    [
      "a chunked body",
      200,
      () => postChunked(user, JSON.stringify({ ...buildLargeSchemaRequest("healthy"), ...buildUserMessage("Hi") })),
    ],
    ["a chunked body that is too long", 413, () => postChunked(user, `${buildLargestBody()} `)],
  ])("after %s", async ([, status, send]) => {
    expect(await send()).toBe(status);
    await expectMemoryReleased();
  });

  test("after a client disconnects from its stream", async () => {
    const post = openRequest(user).end(
      JSON.stringify({ ...buildLargeSchemaRequest("endless"), ...buildUserMessage("Hi"), stream: true }),
    );
    await once(post, "response");
    await expectLargestBodyRejected();
    post.socket?.resetAndDestroy();
    await expect.poll(() => rejecting.log.some((line) => line.includes("client-left"))).toBe(true);
    await expectMemoryReleased();
  });
});

describe.for<[string, Record<string, number>]>([
  ["declared", { "content-length": MAX_BODY_BYTES }],
  ["chunked", {}],
])("while a %s upload stalls", ([, headers]) => {
  test("only large bodies are rejected", async () => {
    const { user } = rejecting.tenants;
    const upload = await stallUpload(user, headers);
    for (const bytes of [10, 400_000, 4 * MIB]) {
      expect(await readStatus(user.post({ model: "healthy", ...buildUserMessage(buildText(bytes)) }))).toBe(200);
    }
    await expectLargestBodyRejected();
    upload.disconnect();
    await expectMemoryReleased();
  });

  test("a large body is queued until the upload's client disconnects, and delays no smaller one", async () => {
    const upload = await stallUpload(user, headers);
    const sendSmaller = () => readStatus(user.post({ model: "healthy", ...buildUserMessage(buildText(4 * MIB)) }));
    // By its end, the gateway has read the part of the upload that was still in socket buffers.
    expect(await sendSmaller()).toBe(200);
    const queued = readStatus(other.post(buildLargestBody()));
    expect(await sendSmaller()).toBe(200);
    expect(await Promise.race([queued, "pending"])).toBe("pending");
    upload.disconnect();
    expect(await queued).toBe(200);
  });
});

test("a prompt is evicted only when memory is needed, and its request can then not fail over", async () => {
  const sent = waitUntilPaused(upstreams.failing, 2);
  const statuses = [16, 8].map((size) =>
    readStatus(user.post({ model: "failing", ...buildUserMessage(buildText(size * MIB)) })),
  );
  await sent;
  expect(await readStatus(other.post(buildLargestBody()))).toBe(200);
  upstreams.failing.close();
  expect(await Promise.all(statuses)).toEqual([503, 200]);
});

test("a stream whose prompt was evicted ends with an error if it breaks", async () => {
  const streams = [14, 10].map((size) => user.chunks({ model: "broken", ...buildUserMessage(buildText(size * MIB)) }));
  for (const stream of streams) await stream.next();
  expect(await readStatus(other.post(buildLargestBody()))).toBe(200);
  upstreams.broken.close();
  const [evicted, kept] = await Promise.allSettled(streams.map((stream) => Array.fromAsync(stream)));
  expect(evicted).toMatchObject({ reason: { message: expect.stringContaining("stream_interrupted") } });
  expect(kept.status).toBe("fulfilled");
});

test("400 agent requests of 400 KB are all in flight at once", async () => {
  const body = JSON.stringify({ model: "concurrent", ...buildUserMessage(buildText(400_000)) });
  const sent = waitUntilPaused(upstreams.concurrent, 400);
  const statuses = Array.from({ length: 400 }, () => readStatus(user.post(body)));
  await Promise.race([sent, ...statuses]);
  upstreams.concurrent.release();
  expect(new Set(await Promise.all(statuses))).toEqual(new Set([200]));
});

test.for([
  [120, 400_000],
  [3, 15 * MIB],
] as const)("%i chunked uploads of %i bytes that overlap do not deadlock", async ([count, bytes]) => {
  const body = Buffer.from(JSON.stringify({ model: "healthy", ...buildUserMessage(buildText(bytes)) }));
  const posts = Array.from({ length: count }, () => openRequest(user));
  const statuses = posts.map(async (post) => (await once(post, "response"))[0].resume().statusCode);
  // Two such parts of each are more than the tenant's share.
  const part = Math.floor(bytes * 0.45);
  for (const start of [0, part]) {
    for (const post of posts) post.write(body.subarray(start, start + part));
    // Lets the gateway read the parts. A slow machine makes them overlap less, which cannot fail the test.
    await sleep(500);
  }
  for (const post of posts) post.end(body.subarray(2 * part));
  expect(new Set(await Promise.all(statuses))).toEqual(new Set([200]));
});

test("a stream with 19 MiB of images is continued if it breaks", async () => {
  const image = { type: "image_url", image_url: { url: `data:image/png;base64,${"A".repeat(19 * MIB)}` } };
  const stream = user.chunks({ model: "vision", messages: [{ role: "user", content: [image] }] });
  await stream.next();
  upstreams.vision.close();
  expect(JSON.stringify(await Array.fromAsync(stream))).toContain('"finish_reason":"stop"');
});
