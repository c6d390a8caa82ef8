// Discovery and tokenize calls to a mock `fetch`, with a mock clock.
import { afterEach, describe, expect, test, vi } from "vitest";
import { type ClusterConfig, configSchema } from "../../../src/config/schema.ts";
import { resolveCluster } from "../../../src/sglang/cluster.ts";
import { getCapabilities, invalidateDiscovery } from "../../../src/sglang/discovery.ts";
import { EncodedPrompt } from "../../../src/sglang/encoded-prompt.ts";
import { UpstreamError } from "../../../src/sglang/upstream-error.ts";

type Handler = (signal: AbortSignal) => Response | Promise<Response>;

const neverRespond: Handler = (signal) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
const neverEndBody: Handler = (signal) =>
  new Response(new ReadableStream({ start: (body) => signal.addEventListener("abort", () => body.error()) }));
const respondWith503: Handler = () => new Response(null, { status: 503 });
const resetConnection: Handler = () => Promise.reject(new TypeError("Network connection lost."));
const serveFlags: Handler = () => Response.json({ enable_flexkv: true });

function mockCluster(routes: Record<string, Handler>, firstTokenSeconds = 0.02) {
  const signals: AbortSignal[] = [];
  vi.stubGlobal("fetch", async (url: string, { signal }: { signal: AbortSignal }) => {
    const handler = routes[new URL(url).pathname];
    if (handler) signals.push(signal);
    return handler?.(signal) ?? new Response(null, { status: 404 });
  });
  const clusters = { c: { url: "http://cluster.test", region: "eu", timeouts: { firstTokenSeconds } } };
  const config = configSchema.parse({ clusters, models: {} }).clusters.c as ClusterConfig;
  return { cluster: resolveCluster("c", config, {}), routes, signals };
}

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

describe.each(Object.entries({ neverRespond, neverEndBody, respondWith503, resetConnection }))("%s", (_, fail) => {
  test("is not cached as the response of /server_info", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const { cluster, routes } = mockCluster({ "/server_info": fail });
    expect(await getCapabilities(cluster)).toMatchObject({ isServerInfoPending: true });
    routes["/server_info"] = serveFlags;
    vi.advanceTimersByTime(1000);
    expect(await getCapabilities(cluster)).toMatchObject({ isServerInfoPending: false, ignoresCacheNamespace: true });
  });

  test("does not replace the last response, also after a cluster failure", async () => {
    const { cluster, routes, signals } = mockCluster({ "/server_info": serveFlags });
    await getCapabilities(cluster);
    routes["/server_info"] = fail;
    invalidateDiscovery(cluster);
    expect(await getCapabilities(cluster)).toMatchObject({ ignoresCacheNamespace: true });
    expect(signals).toHaveLength(2);
  });

  test("is an UpstreamError of /v1/tokenize, and is not cached", async () => {
    const { cluster, routes } = mockCluster({ "/v1/tokenize": fail });
    const [prompt, capabilities] = [new EncodedPrompt(["a", "b"], []), await getCapabilities(cluster)];
    await expect(prompt.encodeForCluster(cluster, capabilities)).rejects.toBeInstanceOf(UpstreamError);
    routes["/v1/tokenize"] = () => Response.json({ tokens: [[1], [2]] });
    expect(new TextDecoder().decode((await prompt.encodeForCluster(cluster, capabilities)).ids)).toBe("[1,2]");
  });
});

test("malformed JSON from /v1/tokenize is an UpstreamError that does not quote it", async () => {
  const { cluster } = mockCluster({ "/v1/tokenize": () => new Response("private text") });
  await expect(new EncodedPrompt(["a"], []).countTokens(cluster, await getCapabilities(cluster))).rejects.toMatchObject(
    {
      kind: "failed",
      message: "/v1/tokenize failed: malformed JSON",
    },
  );
});

test("every discovery fetch is aborted by `firstTokenSeconds`", async () => {
  const routes = { "/server_info": neverRespond, "/v1/models": neverRespond, "/workers": neverRespond };
  const { cluster, signals } = mockCluster(routes);
  await getCapabilities(cluster);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true]);
});

test("a request waits 10 s for /server_info, and a later response is still used", async () => {
  vi.useFakeTimers();
  const { promise, resolve } = Promise.withResolvers<Response>();
  const { cluster, signals } = mockCluster({ "/server_info": () => promise }, 60);
  const capabilities = getCapabilities(cluster);
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await capabilities).toMatchObject({ isServerInfoPending: true });
  resolve(Response.json({ enable_flexkv: true }));
  await expect.poll(() => getCapabilities(cluster)).toMatchObject({ ignoresCacheNamespace: true });
  expect(signals).toHaveLength(1);
});

test("a response older than two minutes is refreshed before it is used", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const { cluster, routes } = mockCluster({ "/server_info": () => Response.json({}) });
  await getCapabilities(cluster);
  routes["/server_info"] = serveFlags;
  vi.advanceTimersByTime(120_000);
  const results = await Promise.all([getCapabilities(cluster), getCapabilities(cluster)]);
  expect(results.map(({ ignoresCacheNamespace }) => ignoresCacheNamespace)).toEqual([true, true]);
});

test("after a failure, only the failed request's cache namespace waits for the refresh", async () => {
  const { cluster, routes } = mockCluster({ "/server_info": () => Response.json({}) }, 60);
  await getCapabilities(cluster);
  const { promise, resolve } = Promise.withResolvers<Response>();
  routes["/server_info"] = () => promise;
  invalidateDiscovery(cluster, "failed");
  const failedCapabilities = getCapabilities(cluster, "failed");
  expect(await getCapabilities(cluster, "other")).toMatchObject({ ignoresCacheNamespace: false });
  resolve(Response.json({ enable_flexkv: true }));
  expect(await failedCapabilities).toMatchObject({ ignoresCacheNamespace: true });
});

test("once the refresh fails too, every cache namespace waits for the next one", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const { cluster, routes } = mockCluster({ "/server_info": () => Response.json({}) });
  await getCapabilities(cluster);
  routes["/server_info"] = resetConnection;
  invalidateDiscovery(cluster, "failed");
  await getCapabilities(cluster, "failed");
  routes["/server_info"] = serveFlags;
  vi.advanceTimersByTime(1000);
  expect(await getCapabilities(cluster, "other")).toMatchObject({ ignoresCacheNamespace: true });
});
