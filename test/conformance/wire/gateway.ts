import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ConfigInput } from "../../../src/config/schema.ts";
import { FAMILIES as ALL_FAMILIES } from "../../../src/families/registry.ts";
import { startGateway } from "../../../src/self-host/gateway.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { Client } from "../../support/client.ts";

/** The families whose prompts are written in code. Any other would need its checkpoint's template. */
export const FAMILIES = [...ALL_FAMILIES].filter(([, { template }]) => !template).map(([name]) => name);

/** Runs `action` with the Worker on workerd in front of one cluster. Each family has a model of the same name. */
export async function withGateway<Result>(
  cluster: { url: string; transport: "generate" | "completions"; key?: string },
  action: (client: Client) => Promise<Result>,
): Promise<Result> {
  const { key, hash } = createKey();
  const { url, transport } = cluster;
  const buildModelConfig = (family: string) => ({ stable: "a", versions: { a: { family, clusters: ["only"] } } });
  const config: ConfigInput = {
    clusters: { only: { url, transport, region: "eu", ...(cluster.key && { apiKeyEnv: "CLUSTER_KEY" }) } },
    models: Object.fromEntries(FAMILIES.map((family) => [family, buildModelConfig(family)])),
    tenants: { user: { keyHashes: [hash] } },
  };
  const stateDir = await mkdtemp(join(tmpdir(), "sluice-conformance-"));
  const env = { CLUSTER_KEY: cluster.key };
  const gateway = await startGateway({ config, host: "127.0.0.1", port: 0, stateDir, env, log: () => {} });
  try {
    return await action(new Client(gateway.url, key));
  } finally {
    await gateway.stop();
    await rm(stateDir, { recursive: true });
  }
}
