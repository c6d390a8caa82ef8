// Latency to the Durable Objects, the retries of calls to unreachable ones, and the waitUntil timeout are emulated.
import { expect, test } from "vitest";
import { useEmulatedGateway } from "../../support/isolates/emulated-gateway.ts";
import { getChatStatus, MODEL } from "../../support/isolates/multi-isolate-gateway.ts";

const gateway = await useEmulatedGateway({
  distant: { limits: { requestsPerMinute: 5 } },
  background: {},
  cancelled: {},
  unlimited: {},
  rateLimited: { limits: { requestsPerMinute: 1000 } },
  budgeted: { limits: { monthlyUsd: 100 } },
});
const POLL_OPTIONS = { timeout: 20_000, interval: 250 };

// A usage report flushes the first isolate, so the tests of background delivery use the second.
test("usage is delivered before the waitUntil timeout, with no later request", async () => {
  await gateway.emulate({ objectLatencyMs: 300 });
  expect(await getChatStatus(gateway.clients.background[1])).toBe(200);
  await expect.poll(() => gateway.getUsage("background"), POLL_OPTIONS).toMatchObject({ requests: 1 });
  expect((await gateway.getRecord()).cancelledRequestCount).toBe(0);
});

test("usage whose delivery was cancelled at the waitUntil timeout goes with a later request", async () => {
  const client = gateway.clients.cancelled[2];
  await gateway.emulate({ waitUntilTimeoutMs: 50 });
  expect(await getChatStatus(client)).toBe(200);
  await expect.poll(async () => (await gateway.getRecord()).cancelledRequestCount, POLL_OPTIONS).toBe(1);
  await gateway.emulate({});
  let requestCount = 1;
  const sendAndGetUsage = async () => {
    if ((await gateway.getUsage("cancelled")).requests > 0) return true;
    await client.complete({ model: MODEL });
    requestCount++;
    return false;
  };
  await expect.poll(sendAndGetUsage, POLL_OPTIONS).toBe(true);
  await expect.poll(async () => (await gateway.getUsage("cancelled")).requests, POLL_OPTIONS).toBe(requestCount);
});

test("a limit holds across isolates when its ledger is 300 ms away", async () => {
  await gateway.emulate({ objectLatencyMs: 300 });
  const clients = [...gateway.clients.distant, ...gateway.clients.distant];
  const statuses = await Promise.all(clients.map((client) => getChatStatus(client)));
  expect(statuses.sort()).toEqual([200, 200, 200, 200, 200, 429, 429, 429]);
  await expect.poll(() => gateway.getUsage("distant"), POLL_OPTIONS).toMatchObject({ requests: 5 });
});

test("while the ledgers are unreachable, only a tenant with a budget is rejected", async () => {
  const names = ["unlimited", "rateLimited", "budgeted"] as const;
  const getStatuses = () => Promise.all(names.map((name) => getChatStatus(gateway.clients[name][3])));
  await gateway.emulate({ unreachableBindings: ["LEDGERS"] });
  expect(await getStatuses()).toEqual([200, 200, 503]);
  expect(await getStatuses()).toEqual([200, 200, 503]);
  await gateway.emulate({});
  expect(await getChatStatus(gateway.clients.budgeted[3])).toBe(200);
  for (const name of ["unlimited", "rateLimited"] as const)
    await expect.poll(() => gateway.getUsage(name), POLL_OPTIONS).toMatchObject({ requests: 2 });
});
