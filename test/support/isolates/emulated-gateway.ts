import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { loadBundle } from "../worker/bundles.ts";
import { EMULATION_PATH, type EmulationRecord, type EmulationSettings } from "./emulation.ts";
import { type Tenant, useMultiIsolateGateway } from "./multi-isolate-gateway.ts";

/** `useMultiIsolateGateway`, inside the emulation of Cloudflare's production behaviour that emulation.ts describes. */
export async function useEmulatedGateway<Name extends string>(
  tenants: Record<Name, Tenant> | undefined,
  clusterCount = 1,
) {
  const { setFaults, getStoreCounts, ...gateway } = await useMultiIsolateGateway(
    tenants,
    clusterCount,
    loadBundle("emulated"),
  );
  const endpoints = [
    ...gateway.urls.map((url) => url + EMULATION_PATH),
    `${gateway.storeUrl}${EMULATION_PATH}?objects`,
  ];
  const putSettings = async (settings: EmulationSettings) => {
    await Promise.all(endpoints.map((url) => fetch(url, { method: "PUT", body: JSON.stringify(settings) })));
  };

  /** Merges the records of all isolates. */
  async function getRecord(): Promise<EmulationRecord> {
    const records: EmulationRecord[] = await Promise.all(endpoints.map(async (url) => (await fetch(url)).json()));
    const calls = records.flatMap(({ creations }) => creations).sort((a, b) => a.createdAt - b.createdAt);
    return {
      creations: [...Map.groupBy(calls, ({ binding, name }) => `${binding} ${name}`).values()].map(([first]) => first),
      queuedFetchCount: records.reduce((sum, record) => sum + record.queuedFetchCount, 0),
      cancelledRequestCount: records.reduce((sum, record) => sum + record.cancelledRequestCount, 0),
    };
  }

  return {
    ...gateway,
    getRecord,
    /** Replaces all settings, until the test ends. */
    async emulate(settings: EmulationSettings) {
      onTestFinished(() => putSettings({}));
      await putSettings(settings);
    },
    /** Applies the gateway's config with these top-level keys replaced, until the test ends. */
    async overrideConfig(overrides: object) {
      onTestFinished(async () => void (await gateway.admin("PUT", "/config", gateway.config)));
      await gateway.admin("PUT", "/config", { ...gateway.config, ...overrides });
    },
  };
}

interface MockRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** An HTTP server on loopback that records its requests, until the test ends. */
export async function startMockServer(respond: (response: ServerResponse, request: MockRequest) => unknown) {
  const requests: MockRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const request = { path: incoming.url as string, headers: incoming.headers, body: await text(incoming) };
    requests.push(request);
    respond(response, request);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
