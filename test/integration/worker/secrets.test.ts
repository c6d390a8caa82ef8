import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterAll, expect, it, vi } from "vitest";
import worker from "../../../src/index.ts";
import { ADMIN_KEY, CONFIG, KEYS } from "./config.ts";
import { createSuccessResponse } from "./mock-upstream.ts";

afterAll(() => vi.restoreAllMocks());

async function sendRequest(method: string, path: string, key: string, body: object, secrets: object) {
  const context = createExecutionContext();
  const init = { method, headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) };
  const response = await worker.fetch(new Request(`https://sluice.test${path}`, init), { ...env, ...secrets }, context);
  await response.text();
  return response.status;
}

it("a warm isolate sends the cluster secrets of each request's env", async () => {
  const cluster = { url: "http://cluster.test", region: "eu", apiKeyEnv: "KEY", headersEnv: { "x-token": "TOKEN" } };
  // The control object rejects a config whose secrets are not in its own env.
  Object.assign(env, { KEY: "key-0", TOKEN: "token-0" });
  const config = { ...CONFIG, clusters: { unused: cluster } };
  expect(await sendRequest("PUT", "/admin/config", ADMIN_KEY, config, {})).toBe(200);
  const sent: string[] = [];
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => {
    if (!String(url).endsWith("/generate")) return new Response(null, { status: 404 });
    const headers = new Headers(init?.headers);
    sent.push(`${headers.get("authorization")} ${headers.get("x-token")}`);
    return createSuccessResponse();
  });

  const request = { model: "deepseek", messages: [{ role: "user", content: "Hi" }] };
  for (const secrets of [
    { KEY: "key-1", TOKEN: "token-1" },
    { KEY: "key-2", TOKEN: "token-1" },
    { KEY: "key-2", TOKEN: "token-2" },
  ]) {
    expect(await sendRequest("POST", "/v1/chat/completions", KEYS.everything, request, secrets)).toBe(200);
  }
  expect(sent).toEqual(["Bearer key-1 token-1", "Bearer key-2 token-1", "Bearer key-2 token-2"]);
});
