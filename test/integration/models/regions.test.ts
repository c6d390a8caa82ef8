import { afterAll, expect, test } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import type { Client } from "../../support/client.ts";
import { useGatewayWithTenants } from "../../support/stack.ts";

const cluster = await startSimulator({ family: "deepseek-v4" });
cluster.script = () => ({ output: "Hello" });
afterAll(() => cluster.close());

const buildVersion = (id: string) => ({ family: "deepseek-v4", clusters: [id] });
const buildModel = (id: string) => ({ stable: "a", versions: { a: buildVersion(id) } });
const { url, admin, tenants } = await useGatewayWithTenants(
  {
    clusters: {
      eu: { url: cluster.url, region: "eu" },
      us: { url: cluster.url, region: "us" },
      drained: { url: cluster.url, region: "eu" },
      dedicated: { url: cluster.url, region: "eu", dedicated: true },
    },
    models: {
      local: buildModel("eu"),
      drained: buildModel("drained"),
      dedicated: buildModel("dedicated"),
      remote: { aliases: ["alias"], stable: "a", versions: { a: buildVersion("us"), b: buildVersion("eu") } },
    },
  },
  {
    european: { regions: ["eu"], rawPrompts: true },
    pinned: { regions: ["eu"], pin: { remote: "b" }, dedicatedClusters: ["dedicated"] },
    chooser: { regions: ["eu"], choosesVersion: true },
  },
);

const sendRequest = ({ apiKey }: Client, path: string, body?: object) =>
  fetch(url + path, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });

async function listModelIds(client: Client, path = "/v1/models") {
  const { data } = await (await sendRequest(client, path)).json();
  return data.map(({ id }: { id: string }) => id).sort();
}

test.each(["/v1/models", "/anthropic/v1/models", "/openrouter/v1/models"])(
  "%s omits a model with no cluster that the tenant may use",
  async (path) => {
    expect(await listModelIds(tenants.european, path)).toEqual(["drained", "local"]);
    expect(await listModelIds(tenants.pinned, path)).toEqual(["dedicated", "drained", "local", "remote"]);
  },
);

const messages = [{ role: "user", content: "Hi" }];
test.each([
  ["/v1/models/remote", undefined],
  ["/v1/chat/completions", { model: "remote", messages }],
  ["/v1/chat/completions", { model: "alias", messages }],
  ["/v1/chat/completions", { model: "dedicated", messages }],
  ["/v1/completions", { model: "remote", prompt: "Hi" }],
  ["/v1/responses", { model: "remote", input: "Hi" }],
  ["/v1/messages", { model: "remote", messages, max_tokens: 10 }],
  ["/v1/messages/count_tokens", { model: "remote", messages }],
])("%s returns 404 for %j", async (path, body) => {
  const response = await sendRequest(tenants.european, path, body);
  expect(response.status).toBe(404);
  expect(await response.text()).toMatch(/model_not_found|not_found_error/);
});

test("a tenant that chooses versions gets 404 only for a version outside its regions", async () => {
  const getStatus = async (version: string) =>
    (await tenants.chooser.post({ model: "remote" }, { headers: { "x-sluice-version": version } })).status;
  expect([await getStatus("a"), await getStatus("b")]).toEqual([404, 200]);
});

test("a model whose clusters are drained is listed, and returns 503", async () => {
  expect((await admin("POST", "/admin/clusters/drained/drain")).ok).toBe(true);
  expect(await listModelIds(tenants.european)).toContain("drained");
  expect((await tenants.european.post({ model: "drained" })).status).toBe(503);
});
