// Mock clusters whose launch flags would truncate prompts, or share a cache between tenants.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, test } from "vitest";
import { useGatewayWithTenants } from "../../support/stack.ts";
import {
  type Body,
  createSseResponse,
  type RecordingProxy,
  startRecordingProxy,
} from "../../support/transports/recording-proxy.ts";
import { buildUserRequest } from "../../support/transports/requests.ts";

const INPUT_LIMIT = 1018;
const TRUNCATING = { allow_auto_truncate: true, max_req_input_len: INPUT_LIMIT };
const countTokens = (prompt: unknown) => Math.ceil(JSON.stringify(prompt).length / 4);
const countKeptTokens = (prompt: unknown) => Math.min(countTokens(prompt), INPUT_LIMIT);
const buildUsage = (prompt: unknown) => ({ prompt_tokens: countKeptTokens(prompt), completion_tokens: 1 });
const buildOpenAiStream = (choice: object, usage: object) =>
  createSseResponse([{ choices: [{ ...choice, finish_reason: "stop" }], usage }, "[DONE]"]);
const serveFlags = (flags: object) => ({ "/server_info": () => Response.json({ version: "0.5.23", ...flags }) });

const GENERATION_ROUTES: RecordingProxy["routes"] = {
  "/generate": ({ text }) =>
    createSseResponse([{ text: "Hi", meta_info: { ...buildUsage(text), finish_reason: { type: "stop" } } }]),
  "/v1/completions": ({ prompt }) => buildOpenAiStream({ text: "Hi" }, buildUsage(prompt)),
  "/v1/chat/completions": ({ messages }) => buildOpenAiStream({ delta: { content: "Hi" } }, buildUsage(messages)),
  "/v1/tokenize": ({ prompt }) => Response.json({ tokens: Array(countTokens(prompt)).fill(1) }),
};

const CLUSTERS: Record<string, [RecordingProxy["routes"], config?: object]> = {
  generate: [serveFlags(TRUNCATING)],
  completions: [serveFlags(TRUNCATING), { transport: "completions" }],
  chat: [serveFlags(TRUNCATING), { transport: "chat" }],
  unreported: [{ "/v1/models": () => Response.json({ data: [{ id: "m", max_model_len: INPUT_LIMIT + 6 }] }) }],
  unavailable: [{ "/server_info": () => new Response(null, { status: 503 }) }],
  unbounded: [serveFlags({ allow_auto_truncate: true })],
  lmcache: [serveFlags({ enable_lmcache: true, version: "0.5.18" })],
  hicache: [serveFlags({ hicache_storage_backend: "file", version: "0.5.19" })],
  flexkv: [serveFlags({ enable_flexkv: true })],
  radix: [serveFlags({ version: "0.5.10.post1" })],
  accepted: [serveFlags({ enable_flexkv: true }), { sharedCache: true }],
  current: [serveFlags({ enable_lmcache: true, version: "1.0.1" })],
  uncached: [serveFlags({ version: "0.5.10", disable_radix_cache: true })],
  untagged: [serveFlags({ version: "0.0.0.dev1" })],
  slow: [{}],
};

const proxies: Record<string, RecordingProxy> = {};
const buildModel = (...ids: string[]) => ({ stable: "a", versions: { a: { family: "deepseek-v4", clusters: ids } } });
const catalog: Body = { clusters: {}, models: { mixed: buildModel("lmcache", "current") } };
for (const [id, [routes, config]] of Object.entries(CLUSTERS)) {
  const proxy = await startRecordingProxy({ ...GENERATION_ROUTES, ...routes });
  afterAll(proxy.close);
  proxies[id] = proxy;
  catalog.clusters[id] = { url: proxy.url, region: id, ...config };
  catalog.models[id] = buildModel(id);
}
const { admin, tenants } = await useGatewayWithTenants(catalog);
const { user } = tenants;
const LONG_PROMPT = buildUserRequest("word ".repeat(5000));

describe("a cluster that truncates prompts", () => {
  test.each(["generate", "completions", "chat", "unreported", "unavailable"])(
    "%s: serves a prompt that fits, and rejects one that was truncated",
    async (model) => {
      expect((await user.post({ model, ...buildUserRequest("word ".repeat(400)) })).status).toBe(200);
      for (const stream of [false, true]) {
        const response = await user.post({ model, stream, ...LONG_PROMPT });
        expect([response.status, (await response.json()).error.code]).toEqual([400, "context_length_exceeded"]);
      }
    },
  );

  test("and reports no input limit is sent only short prompts", async () => {
    expect((await user.post({ model: "unbounded", ...LONG_PROMPT })).status).toBe(503);
    expect(proxies.unbounded?.posts).toEqual([]);
    expect((await user.post({ model: "unbounded" })).status).toBe(200);
  });
});

describe("a cache that ignores namespaces", () => {
  test.each(["lmcache", "hicache", "flexkv", "radix"])("%s: is sent no prompt", async (model) => {
    await expect(user.chat({ model })).rejects.toThrow(/400.*cache/);
    expect(proxies[model]?.posts).toEqual([]);
  });

  test.each(["accepted", "current", "uncached", "untagged", "mixed"])("%s: the model is served", async (model) => {
    expect((await user.chat({ model })).content).toBe("Hi");
    expect(proxies.lmcache?.posts).toEqual([]);
  });
});

test("concurrent requests share one discovery, and a config change does not repeat it", async () => {
  const { routes } = proxies.slow as RecordingProxy;
  let callCount = 0;
  routes["/server_info"] = () => sleep(300, Response.json({ call: ++callCount }));
  await Promise.all(Array.from({ length: 20 }, () => user.chat({ model: "slow" })));
  expect(callCount).toBe(1);

  const config = await (await admin("GET", "/admin/config")).json();
  config.catalog.clusters.slow.weight = 2;
  config.catalog.models.added = buildModel("slow");
  expect((await admin("PUT", "/admin/config", { ...config.catalog, tenants: config.tenants })).ok).toBe(true);
  await user.chat({ model: "added" });
  expect(callCount).toBe(1);
});
