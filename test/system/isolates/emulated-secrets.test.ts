// A change of secrets under warm isolates, as Cloudflare makes it, is emulated.
import { randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { startMockServer, useEmulatedGateway } from "../../support/isolates/emulated-gateway.ts";
import { getChatStatus, MODEL } from "../../support/isolates/multi-isolate-gateway.ts";
import { ADMIN_KEY } from "../../support/stack.ts";

const gateway = await useEmulatedGateway({ user: {} });

test("a rotated admin key replaces the old one at once", async () => {
  const getStatus = async (key: string) =>
    (await fetch(`${gateway.urls[0]}/admin/tenants`, { headers: { authorization: `Bearer ${key}` } })).status;
  expect(await getStatus(ADMIN_KEY)).toBe(200);
  await gateway.emulate({ secrets: { SLUICE_ADMIN_KEY: "rotated-admin-key" } });
  expect(await getStatus(ADMIN_KEY)).toBe(401);
  expect(await getStatus("rotated-admin-key")).toBe(200);
});

test("a cluster gets its rotated secrets with the next request", async () => {
  const [cluster] = gateway.clusters;
  await gateway.emulate({ secrets: { KEY: "key-1", TOKEN: "token-1" } });
  await gateway.overrideConfig({
    clusters: { c0: { url: cluster.url, region: "eu", apiKeyEnv: "KEY", headersEnv: { "x-token": "TOKEN" } } },
  });
  for (const serial of [1, 2]) {
    await gateway.emulate({ secrets: { KEY: `key-${serial}`, TOKEN: `token-${serial}` } });
    expect(await getChatStatus(gateway.clients.user[0])).toBe(200);
    expect(cluster.calls.at(-1).headers).toMatchObject({
      authorization: `Bearer key-${serial}`,
      "x-token": `token-${serial}`,
    });
  }
});

test("the next webhook event is signed with the rotated secret", async () => {
  const [oldSecret, newSecret] = [1, 2].map(() => `whsec_${randomBytes(32).toString("base64")}`);
  const receiver = await startMockServer((response) => response.end());
  const waitForEvent = async (type: string, secret: string) => {
    const findRequest = () => receiver.requests.find(({ body }) => JSON.parse(body).type === type);
    await expect.poll(findRequest, { timeout: 30_000 }).toBeDefined();
    expect(new Webhook(secret).verify(findRequest().body, findRequest().headers)).toMatchObject({ type });
  };
  const { a } = gateway.config.models[MODEL].versions;
  await gateway.emulate({ secrets: { HOOK: oldSecret } });
  await gateway.overrideConfig({
    models: { [MODEL]: { stable: "a", versions: { a, b: a }, canary: { version: "b" } } },
    webhook: { url: receiver.url, secretEnv: "HOOK" },
  });
  await waitForEvent("rollout.start", oldSecret);
  await gateway.emulate({ secrets: { HOOK: newSecret } });
  await gateway.admin("POST", `/rollouts/${MODEL}/pause`);
  await waitForEvent("rollout.pause", newSecret);
});
