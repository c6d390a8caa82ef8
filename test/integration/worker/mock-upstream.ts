// Runs the Worker against a mocked `fetch`, so that a test controls each upstream byte and the clock.
import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, beforeAll, vi } from "vitest";
import type { ConfigInput } from "../../../src/config/schema.ts";
import app from "../../../src/index.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { ADMIN_KEY } from "./config.ts";

export type TransportName = "generate" | "completions" | "chat";
export type ClusterName = "near" | "far";
type Handler = (cluster: ClusterName, init: RequestInit) => Response | Promise<Response>;

const MODELS_PER_TRANSPORT = 50;
const KEYS = { first: createKey(), second: createKey(), third: createKey(), nearOnly: createKey() };
const usedModelCounts = { generate: 0, completions: 0, chat: 0 };

function buildConfig() {
  const config = { clusters: {}, models: {}, tenants: {} } as Required<ConfigInput>;
  for (const transport of Object.keys(usedModelCounts) as TransportName[]) {
    for (let index = 0; index < MODELS_PER_TRANSPORT; index++) {
      const model = `${transport}-${index}`;
      const clusters = ["near", "far"].map((region) => {
        config.clusters[`${region}-${model}`] = { url: `https://${region}.${model}.test`, region, transport };
        return `${region}-${model}`;
      });
      config.models[model] = { stable: "a", versions: { a: { family: "deepseek-v4", clusters } } };
    }
  }
  for (const [id, { hash }] of Object.entries(KEYS)) {
    config.tenants[id] = { keyHashes: [hash], regions: id === "nearOnly" ? ["near"] : undefined };
  }
  return config;
}

function callWorker(method: string, path: string, key: string, body: object, signal?: AbortSignal) {
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const request = new Request(`https://sluice.test${path}`, { method, headers, body: JSON.stringify(body), signal });
  return Promise.resolve(app.fetch(request, env, createExecutionContext()));
}

export function useMockUpstream() {
  beforeAll(async () => {
    const response = await callWorker("PUT", "/admin/config", ADMIN_KEY, buildConfig());
    if (!response.ok) throw new Error(await response.text());
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
}

/** An unused model on two clusters, of which `near` is preferred. `handler` answers every POST to them. */
export function mockModel(handler: Handler, transport: TransportName = "generate") {
  const model = `${transport}-${usedModelCounts[transport]++}`;
  const calledClusters: ClusterName[] = [];
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, init) => {
    if (init?.method !== "POST") return Response.json({ incremental_streaming_output: true });
    const cluster = new URL(String(url)).hostname.split(".")[0] as ClusterName;
    calledClusters.push(cluster);
    return handler(cluster, init);
  });
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  const messages = [{ role: "user", content: "Hi" }];
  return {
    calledClusters,
    send(fields: object = {}, tenant: keyof typeof KEYS = "first", signal?: AbortSignal) {
      const body = { model, messages, thinking: { type: "disabled" }, ...fields };
      return callWorker("POST", "/v1/chat/completions", KEYS[tenant].key, body, signal);
    },
    countTokens: () => callWorker("POST", "/v1/messages/count_tokens", KEYS.first.key, { model, messages }),
    /** The log line of the model's first request. */
    getLogLine: () =>
      vi.waitFor(
        () => JSON.parse(log.mock.calls.flat().find((line) => String(line).includes(`"model":"${model}"`))),
        10_000,
      ),
  };
}

export function encodeEvents(...events: unknown[]) {
  return events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
}

export function createEventResponse(body: string | ReadableStream) {
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

/** An event stream that stays open until the gateway closes it. */
export function createOpenStream() {
  const { readable, writable } = new IdentityTransformStream();
  const writer = writable.getWriter();
  return {
    response: createEventResponse(readable),
    /** Resolves to false if the gateway has closed the stream. */
    write: (text: string) =>
      writer.write(new TextEncoder().encode(text)).then(
        () => true,
        () => false,
      ),
  };
}

export function buildGenerateFrame(text: string, meta: object = {}) {
  return { text, meta_info: { prompt_tokens: 5, completion_tokens: 1, ...meta } };
}

/** A complete response with the text "OK", which every transport can decode. */
export function createSuccessResponse() {
  const choices = [{ text: "OK", delta: { content: "OK" }, finish_reason: "stop" }];
  const usage = { prompt_tokens: 5, completion_tokens: 1 };
  const frame = buildGenerateFrame("OK", { finish_reason: { type: "stop" } });
  return createEventResponse(encodeEvents({ ...frame, choices, usage }, "[DONE]"));
}
