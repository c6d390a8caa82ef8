// Cloudflare's routing of same-zone fetches is emulated. Every hostname resolves to a mock on loopback.
import { expect, test } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { PIXEL_PNG_BASE64 } from "../../support/fixtures.ts";
import { startMockServer, useEmulatedGateway } from "../../support/isolates/emulated-gateway.ts";

const gateway = await useEmulatedGateway({ user: {} });

/** The zone is example.com. Its security settings reject the Worker, and its origin accepts every request. */
async function setUpZone({ onTestFinished }) {
  const cluster = await startSimulator({ family: "kimi-k3" });
  onTestFinished(() => cluster.close());
  const origin = await startMockServer((response) => response.end());
  const edge = await startMockServer((response) => response.writeHead(403).end());
  const imageHost = await startMockServer((response, { path }) => {
    const location = new URLSearchParams(path.split("?")[1]).get("redirect");
    if (location) response.writeHead(302, { location }).end();
    else response.writeHead(200, { "content-type": "image/png" }).end(Buffer.from(PIXEL_PNG_BASE64, "base64"));
  });
  await gateway.emulate({
    secrets: { HOOK: `whsec_${"A".repeat(32)}` },
    hosts: {
      "images.example": { publicUrl: imageHost.url },
      "intranet.example.com": { publicUrl: edge.url, originUrl: origin.url },
      "gpu-eu.example.com": { publicUrl: cluster.url, originUrl: cluster.url },
      // In another zone, where they admit the gateway by its IP address.
      "gpu-us.example.net": { publicUrl: origin.url },
      "hooks.example.net": { publicUrl: origin.url },
    },
  });
  await gateway.overrideConfig({
    clusters: {
      eu: { url: "https://gpu-eu.example.com", region: "eu" },
      us: { url: "https://gpu-us.example.net", region: "us" },
    },
    models: { vision: { stable: "a", versions: { a: { family: "kimi-k3", clusters: ["eu"] } } } },
    webhook: { url: "https://hooks.example.net/sluice", secretEnv: "HOOK" },
  });
  return { cluster, origin, edge };
}

function postImage(url: string) {
  const messages = [{ role: "user", content: [{ type: "image_url", image_url: { url } }] }];
  return gateway.clients.user[0].post({ model: "vision", messages });
}

test("an image on a public host reaches a cluster in the Worker's own zone", async (context) => {
  const { cluster } = await setUpZone(context);
  expect((await postImage("https://images.example/a.png")).status).toBe(200);
  expect(cluster.calls[0].body.image_data).toEqual([`data:image/png;base64,${PIXEL_PNG_BASE64}`]);
});

test("an image URL in the Worker's own zone does not bypass the zone's security settings", async (context) => {
  const { origin, edge } = await setUpZone(context);
  expect((await postImage("https://intranet.example.com/a.png")).status).toBe(400);
  expect(origin.requests).toEqual([]);
  expect(edge.requests).toMatchObject([{ path: "/a.png" }]);
});

test("neither an image URL nor its redirect reaches a cluster or the webhook's host", async (context) => {
  const { origin } = await setUpZone(context);
  for (const host of ["gpu-us.example.net", "GPU-US.example.net.:8443", "ｇpu-us。example.net", "hooks.example.net"]) {
    const url = `https://${host}/flush_cache`;
    for (const firstUrl of [url, `https://images.example/?redirect=${encodeURIComponent(encodeURI(url))}`]) {
      const { error } = await (await postImage(firstUrl)).json();
      expect(error.message, firstUrl).toContain("must name a public host");
    }
  }
  expect(origin.requests).toEqual([]);
});
