// Cloudflare's limit of six connections that wait for response headers is emulated.
import { expect, test } from "vitest";
import { startMockServer, useEmulatedGateway } from "../../support/isolates/emulated-gateway.ts";
import { MODEL } from "../../support/isolates/multi-isolate-gateway.ts";

const gateway = await useEmulatedGateway({ user: { regions: ["eu"] } });
const [cluster] = gateway.clusters;
const [client] = gateway.clients.user;

test("more than six choices complete, although some wait for a connection", async () => {
  const before = await gateway.getRecord();
  expect((await client.complete({ model: MODEL, n: 16 })).choices).toHaveLength(16);
  expect((await gateway.getRecord()).queuedFetchCount).toBeGreaterThan(before.queuedFetchCount);
});

test.each([6, 16])("%i choices fail over from a cluster that sends no response headers", async (n) => {
  const stalled = await startMockServer(async (response, { path }) => {
    if (path === "/generate") return;
    const discovery = await fetch(cluster.url + path);
    response.writeHead(discovery.status, { "content-type": "application/json" }).end(await discovery.text());
  });
  const { user } = gateway.config.tenants;
  await gateway.overrideConfig({
    clusters: {
      [`stalled-${n}`]: { url: stalled.url, region: "us", timeouts: { firstTokenSeconds: 0.5 } },
      healthy: { url: cluster.url, region: "eu", timeouts: { firstTokenSeconds: 5 } },
    },
    models: {
      [MODEL]: { stable: "a", versions: { a: { family: "deepseek-v4", clusters: [`stalled-${n}`, "healthy"] } } },
    },
    tenants: { user: { ...user, regions: ["us", "eu"] } },
  });
  expect((await client.complete({ model: MODEL, n })).choices).toHaveLength(n);
  expect(stalled.requests.filter(({ path }) => path === "/generate").length).toBeGreaterThanOrEqual(6);
});
