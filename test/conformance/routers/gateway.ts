import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ConfigInput } from "../../../src/config/schema.ts";
import { startGateway } from "../../../src/self-host/gateway.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { Client } from "../../support/client.ts";
import type { Cleanups } from "./servers.ts";

export const TRANSPORTS = ["generate", "completions", "chat"] as const;
export type Transport = (typeof TRANSPORTS)[number];

/** The Worker in front of one upstream, with two tenants. Each transport has a DeepSeek-V4 model of the same name. */
export async function startRouterGateway(cleanups: Cleanups, url: string, model?: string) {
  const [user, other] = [createKey(), createKey()];
  const tenants = { user: { keyHashes: [user.hash] }, other: { keyHashes: [other.hash] } };
  const config: ConfigInput = { clusters: {}, models: {}, tenants };
  for (const transport of TRANSPORTS) {
    config.clusters[transport] = { url, transport, model, region: "eu" };
    config.models[transport] = { stable: "a", versions: { a: { family: "deepseek-v4", clusters: [transport] } } };
  }
  const stateDir = await mkdtemp(join(tmpdir(), "sluice-conformance-"));
  cleanups.push(() => rm(stateDir, { recursive: true }));
  const gateway = await startGateway({ config, host: "127.0.0.1", port: 0, stateDir, env: {}, log: () => {} });
  cleanups.push(() => gateway.stop());
  return { user: new Client(gateway.url, user.key), other: new Client(gateway.url, other.key) };
}
