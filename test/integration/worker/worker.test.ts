import { exports } from "cloudflare:workers";
import { beforeAll, describe, expect, it } from "vitest";
import { applyConfig } from "./apply-config.ts";
import { ADMIN_KEY, KEYS } from "./config.ts";

const fetchWorker = (path: string, init?: RequestInit) => exports.default.fetch(`https://sluice.test${path}`, init);
const buildAuthHeaders = (key: string) => ({ authorization: `Bearer ${key}` });
const sendChat = (key: string, model: string) =>
  fetchWorker("/v1/chat/completions", {
    method: "POST",
    headers: { ...buildAuthHeaders(key), "content-type": "application/json" },
    body: JSON.stringify({ model, messages: [{ role: "user", content: "Hi" }] }),
  });

beforeAll(applyConfig);

it("has no launcher routes when it is deployed", async () => {
  expect((await fetchWorker("/launcher/start", { method: "POST", headers: buildAuthHeaders(ADMIN_KEY) })).status).toBe(
    404,
  );
});

it("serves /healthz without a key", async () => {
  expect((await fetchWorker("/healthz")).status).toBe(200);
});

it("gives every response a request id of its own", async () => {
  const responses = await Promise.all(["/healthz", "/v1/models", "/nowhere"].map((path) => fetchWorker(path)));
  const ids = responses.map((response) => response.headers.get("x-request-id"));
  expect(ids).not.toContain(null);
  expect(new Set(ids).size).toBe(3);
});

describe("CORS", () => {
  const origin = "https://app.example";

  it("lets a browser send a key and an SDK's own headers", async () => {
    const { ok, headers } = await fetchWorker("/v1/chat/completions", {
      method: "OPTIONS",
      headers: {
        origin,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type,x-stainless-lang",
      },
    });
    expect(ok).toBe(true);
    expect(headers.get("access-control-allow-origin")).toBe("*");
    // A wildcard does not cover `authorization`.
    expect(headers.get("access-control-allow-headers")).toMatch(/authorization/i);
    expect(headers.get("access-control-allow-headers")).toMatch(/x-stainless-lang|\*/);
  });

  it("lets a browser read an error and its request id", async () => {
    const { status, headers } = await fetchWorker("/v1/models", { headers: { origin } });
    expect(status).toBe(401);
    expect(headers.get("access-control-allow-origin")).toBe("*");
    expect(headers.get("access-control-expose-headers")).toMatch(/x-request-id|\*/i);
  });
});

describe("keys", () => {
  it.each([
    ["no key", {}],
    ["an empty key", buildAuthHeaders("")],
    ["an unknown key", buildAuthHeaders("sk-unknown")],
  ])("rejects %s", async (_, headers) => {
    const response = await fetchWorker("/v1/models", { headers });
    expect(response.status).toBe(401);
    expect(await response.json()).toMatchObject({ error: { code: "invalid_api_key" } });
  });

  it("rejects an unknown key on chat completions", async () => {
    expect((await sendChat("sk-unknown", "kimi")).status).toBe(401);
  });
});

describe("models", () => {
  it.each([
    [KEYS.everything, ["deepseek", "kimi"]],
    [KEYS.kimiOnly, ["kimi"]],
  ])("lists for %s only %j", async (key, ids) => {
    const response = await fetchWorker("/v1/models", { headers: buildAuthHeaders(key) });
    expect(await response.json()).toMatchObject({ object: "list", data: ids.map((id) => ({ id, object: "model" })) });
  });

  it.each(["deepseek", "unknown", "constructor"])("does not find %s for a tenant that lacks it", async (model) => {
    const response = await sendChat(KEYS.kimiOnly, model);
    expect(response.status).toBe(404);
    expect(await response.json()).toMatchObject({ error: { code: "model_not_found" } });
  });
});
