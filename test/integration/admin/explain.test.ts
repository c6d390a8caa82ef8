import { expect, it } from "vitest";
import { explainOffline } from "../../../src/admin/explain.ts";
import { configSchema } from "../../../src/config/schema.ts";
import { readSseData } from "../../support/client.ts";
import { ADMIN_KEY, useStack } from "../../support/stack.ts";

const { url, admin, user, clusters } = await useStack({
  models: {
    deepseek: { family: "deepseek-v4" },
    kimi: { family: "kimi-k3" },
    locked: { family: "kimi-k3", cluster: { apiKeyEnv: undefined } },
  },
  tenants: { american: { regions: ["eu"], models: ["kimi"] } },
});
const requestJson = async (method: string, path: string, body?: object) =>
  JSON.parse(await (await admin(method, `/admin${path}`, body)).text());
const messages = [{ role: "user", content: "Hi" }];
const request = { model: "deepseek", messages };

async function runPlayground(body: object) {
  const events = [];
  for await (const data of readSseData(await admin("POST", "/admin/playground", body))) events.push(JSON.parse(data));
  const getText = (kind: string) => events.flatMap(({ type, text }) => (type === kind ? [text] : [])).join("");
  return { events, getText };
}

it("shows a cluster's health from its traffic, or from a probe that generates nothing", async () => {
  const getHealth = async (query = "") =>
    Object.fromEntries((await requestJson("GET", `/clusters${query}`)).items.map(({ id, health }) => [id, health]));
  expect((await requestJson("GET", "/clusters")).items[0]).toMatchObject({
    transport: "generate",
    models: ["deepseek"],
  });
  expect(await getHealth("?probe=true")).toMatchObject({
    kimi: { state: "healthy", latencyMs: expect.any(Number) },
    locked: { state: "failing", detail: "it rejected the API key with status 401" },
  });
  expect(clusters.kimi.calls).toEqual([]);
  await user.chat({ model: "kimi" });
  await user.post({ model: "locked" });
  await expect
    .poll(() => getHealth())
    .toMatchObject({ deepseek: { state: "unknown" }, kimi: { state: "healthy" }, locked: { state: "failing" } });
});

it("explains exactly what a real request sends, and sends nothing", async () => {
  const tool = `{"name":"f","strict":true,"parameters":{"type":"object","properties":{"10":{"type":"number","default":1.0},"2":{"type":"string"}}}}`;
  const longMessages = JSON.stringify([{ role: "user", content: "word ".repeat(30_000) }]);
  const body = `{"model":"deepseek","seed":7,"messages":${longMessages},"tools":[{"type":"function","function":${tool}}]}`;
  const response = await fetch(`${url}/admin/explain`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_KEY}` },
    body: `{"tenant":"user","request":${body}}`,
  });
  const explained = JSON.parse(await response.text());
  expect(explained).toMatchObject({ version: "a", clusters: [{ id: "deepseek" }], sampling: { seed: "7" } });
  expect(clusters.deepseek.calls).toEqual([]);
  await (await user.post(body)).text();
  const [sent] = clusters.deepseek.calls;
  expect(explained.prompt).toBe(sent.prompt);
  expect(explained.grammar).toEqual(JSON.parse(sent.sampling.structural_tag));
});

it("explains an image without fetching it", async () => {
  const content = [{ type: "image_url", image_url: { url: `${clusters.kimi.url}/cat.png` } }];
  const explained = await requestJson("POST", "/explain", {
    request: { model: "kimi", messages: [{ role: "user", content }] },
  });
  expect(explained.family).toBe("kimi-k3");
});

it.each(["/explain", "/playground"])("%s rejects the requests that the public API rejects", async (path) => {
  const getErrorMessage = async (body: object) => (await requestJson("POST", path, body)).error.message;
  expect(await getErrorMessage({ tenant: "american", request })).toMatch(/may not use it/);
  expect(await getErrorMessage({ tenant: "nobody", request })).toMatch(/no tenant "nobody"/);
  expect(await getErrorMessage({ version: "z", request })).toMatch(/one of: a/);
  expect(await getErrorMessage(request)).toMatch(/body.request/);
});

it("streams the prompt, the raw text and the parsed events, and records no usage or rollout sample", async () => {
  const { catalog, tenants } = await requestJson("GET", "/config");
  const { deepseek } = catalog.models;
  deepseek.versions.b = deepseek.versions.a;
  deepseek.canary = { version: "b", steps: [50] };
  catalog.clusters.locked.region = "us";
  tenants.american = { ...tenants.american, regions: ["us"], models: undefined };
  expect(await requestJson("PUT", "/config", { ...catalog, tenants })).toMatchObject({ changed: true });
  const before = await requestJson("GET", "/usage");

  clusters.deepseek.script = () => ({ output: "Let me see.</think>Hello." });
  const explainRequest = { tenant: "user", request: { ...request, thinking: { type: "enabled" } } };
  const { events, getText } = await runPlayground(explainRequest);
  const explained = await requestJson("POST", "/explain", explainRequest);
  expect(events[0]).toEqual({ type: "prompt", ...explained });
  expect(getText("raw")).toContain("Let me see.</think>Hello.");
  expect([getText("reasoning"), getText("content")]).toEqual(["Let me see.", "Hello."]);
  expect(events.at(-1)).toMatchObject({ type: "done", cluster: "deepseek", flaws: [] });
  expect(await requestJson("GET", "/usage")).toEqual(before);
  const { summary } = await requestJson("GET", "/rollouts/deepseek");
  expect(summary).toMatchObject({ stable: { conversations: 0 }, canary: { conversations: 0 } });

  const offline = explainOffline(configSchema.parse({ ...catalog, tenants }), explainRequest);
  expect({ ...offline, rollout: { ...offline.rollout, id: explained.rollout.id } }).toEqual(explained);

  const callCount = clusters.deepseek.calls.length;
  expect((await admin("POST", "/admin/playground", { tenant: "american", request })).status).toBe(404);
  expect(clusters.deepseek.calls).toHaveLength(callCount);
});

it("stops generating when the operator disconnects", async () => {
  clusters.kimi.script = () => ({ output: "word ".repeat(5000), tokenMs: 5 });
  const response = await admin("POST", "/admin/playground", { request: { model: "kimi", messages } });
  for await (const data of readSseData(response)) if (JSON.parse(data).type === "raw") break;
  await expect.poll(() => clusters.kimi.calls.at(-1).open).toBe(false);
});
