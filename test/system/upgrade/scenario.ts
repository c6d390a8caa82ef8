// Fills all five Durable Objects through the HTTP API. The fixtures are the result of running it against 0.1.0.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Environment } from "./environment.ts";
import type { GatewayClient } from "./gateway-client.ts";

export const START_TIME = "2026-01-15T12:00:00.000Z";
const CANARY_TENANTS = ["declared", "acme", "globex", "initech"];
const DECLARED_KEY = "sk-declared-0123456789abcdef0123456789abcdef";
/** Too few for a rollback. */
const FAULT_COUNT_PER_TENANT = 2;

const versions = {
  old: { family: "deepseek-v4", clusters: ["stable", "spare"] },
  new: { family: "deepseek-v4", clusters: ["canary"], maxTokens: 10_000 },
};
const model = { stable: "old", versions, price: { input: 100, cachedInput: 10, output: 1000 } };
export const FIRST_CONFIG = {
  clusters: {
    stable: { url: "http://stable.invalid", region: "eu", apiKeyEnv: "CLUSTER_KEY" },
    spare: { url: "http://stable.invalid", region: "eu", apiKeyEnv: "CLUSTER_KEY", weight: 2 },
    canary: { url: "http://canary.invalid", region: "eu", apiKeyEnv: "CLUSTER_KEY" },
  },
  models: {
    main: model,
    plain: { ...model, aliases: ["alias"] },
    promoted: model,
    failed: model,
    shadowed: model,
    retired: model,
  },
  webhook: { url: "http://webhook.invalid/events", secretEnv: "WEBHOOK_SECRET" },
  tenants: {
    declared: { keyHashes: [createHash("sha256").update(DECLARED_KEY).digest("hex")], regions: ["eu"] },
    removed: {},
  },
};
export const LAST_CONFIG = {
  ...FIRST_CONFIG,
  models: {
    ...FIRST_CONFIG.models,
    main: { ...model, canary: { version: "new", steps: [50, 75] } },
    retired: { ...model, stable: "new" },
  },
  tenants: { declared: { ...FIRST_CONFIG.tenants.declared, priority: 1 } },
};

const POLICIES = {
  acme: { limits: { requestsPerMinute: 1000, tokensPerMinute: 1_000_000, concurrency: 50, monthlyUsd: 500 } },
  globex: { tools: { deny: ["shell"] }, maxEffort: "high", cacheNamespace: "shared" },
  initech: {},
  restricted: { models: ["main"], aliases: { own: "main" }, pin: { main: "old" } },
  suspended: {},
  deleted: {},
  overBudget: { limits: { monthlyUsd: 100 } },
  rateLimited: { limits: { requestsPerMinute: 1 } },
  concurrent: { limits: { concurrency: 1 } },
};

/** Leaves one request running, whose reservation is stored. Returns what clients know afterwards. */
export async function runScenario(client: GatewayClient, environment: Environment) {
  await client.callAdmin("POST", "/rollouts/retired/start", { canary: { version: "new" } });
  await client.callAdmin("POST", "/rollouts/retired/promote");
  await client.callAdmin("PUT", "/config", LAST_CONFIG);
  const keys = await createTenants(client);
  await client.callAdmin("POST", "/clusters/spare/drain");
  await runOtherRollouts(client, keys.initech);
  const conversations = await sendCanaryTraffic(client, keys);

  const request = {
    model: "plain",
    input: "Hi",
    reasoning: { effort: "high" },
    include: ["reasoning.encrypted_content"],
  };
  const { output } = await (await client.sendRequest(keys.acme, "POST", "/v1/responses", request)).json();
  const cacheSalts = await readCacheSalts(client, environment, keys);
  await client.sendChat(keys.rateLimited, { model: "plain" });
  // Longer than the 3 s interval at which an isolate flushes usage, metrics and samples.
  await sleep(4000);
  const stalled = { model: "plain", stream: true, messages: [{ role: "user", content: "STALL" }] };
  const running = await client.sendRequest(keys.concurrent, "POST", "/v1/chat/completions", stalled);
  // Also keeps the response from being garbage-collected, which would cancel the request.
  running.text().catch(() => {});
  return { keys, conversations, encryptedReasoning: output[0].encrypted_content, cacheSalts };
}

export async function readCacheSalts(client: GatewayClient, { stable }: Environment, keys: Record<string, string>) {
  const salts = {};
  for (const tenant of ["acme", "globex"]) {
    await client.sendChat(keys[tenant], { model: "plain" });
    salts[tenant] = stable.lastCall.body.cache_salt;
  }
  return salts;
}

async function createTenants(client: GatewayClient) {
  const keys: Record<string, string> = { declared: DECLARED_KEY };
  const createKey = async (name: string, tenant: string, options = {}) => {
    const { id, key } = await client.callAdmin("POST", `/tenants/${tenant}/keys`, { name, ...options });
    keys[name] = key;
    return id;
  };
  for (const [id, policy] of Object.entries(POLICIES)) {
    await client.callAdmin("POST", "/tenants", { id, policy });
    await createKey(id, id);
  }
  await createKey("expiring", "acme", { expiresAt: "2026-01-15T18:00:00Z" });
  const revokedId = await createKey("revoked", "acme");
  for (const name of ["expiring", "revoked", "suspended", "deleted", "overBudget"])
    await client.sendChat(keys[name], { model: "plain" });
  await client.callAdmin("DELETE", `/tenants/acme/keys/${revokedId}`);
  await client.callAdmin("POST", "/tenants/suspended/suspend");
  await client.callAdmin("DELETE", "/tenants/deleted");
  // Enough for a request, but less than the tenant has spent.
  await client.callAdmin("PATCH", "/tenants/overBudget", { policy: { limits: { monthlyUsd: 0.01 } } });
  return keys;
}

async function runOtherRollouts(client: GatewayClient, key: string) {
  await client.callAdmin("POST", "/rollouts/promoted/start", { canary: { version: "new", promote: "manual" } });
  await client.callAdmin("POST", "/rollouts/promoted/promote");
  await client.callAdmin("POST", "/rollouts/failed/start", { canary: { version: "new", steps: [50] } });
  await client.callAdmin("POST", "/rollouts/shadowed/start", { shadow: { version: "new", percent: 100 } });
  const sendChats = (count: number, options: object) =>
    Promise.all(Array.from({ length: count }, (_, index) => client.sendChat(key, { ...options, session: `${index}` })));
  await sendChats(50, { model: "failed", content: "FLAW" });
  await sendChats(3, { model: "shadowed" });
}

async function sendCanaryTraffic(client: GatewayClient, keys: Record<string, string>) {
  const byTenant = CANARY_TENANTS.map(async (tenant) => {
    const conversations = [];
    for (let index = 0; index < 14; index++) {
      const session = `session-${index}`;
      const { version } = await client.sendChat(keys[tenant], { session });
      const isFaulty =
        version === "new" && conversations.filter((each) => each.isFaulty).length < FAULT_COUNT_PER_TENANT;
      if (isFaulty) await client.sendChat(keys[tenant], { session, content: "FLAW" });
      conversations.push({ tenant, session, version, isFaulty });
    }
    return conversations;
  });
  return (await Promise.all(byTenant)).flat();
}
