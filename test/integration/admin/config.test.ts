import { expect, it } from "vitest";
import { createKey, getKeyId, hashKey } from "../../../src/tenants/keys.ts";
import { buildAdminConfig, useAdmin } from "../../support/admin/harness.ts";
import { ADMIN_KEY } from "../../support/stack.ts";

const { gateway, requestJson, requestError, getModelAccess } = await useAdmin();
const ALL_MODELS = ["kimi", "other"];
const applyTenants = (...args: Parameters<typeof buildAdminConfig>) =>
  requestJson("PUT", "/config", buildAdminConfig(...args));
const getHistoryAndAudit = () => Promise.all([requestJson("GET", "/config/history"), requestJson("GET", "/audit")]);

it("shows a dry run's diff, and changes nothing", async () => {
  await applyTenants({ unchanged: {}, changed: {}, removed: {} });
  const before = await getHistoryAndAudit();
  const { key, hash } = createKey();
  const nextConfig = {
    ...buildAdminConfig({ unchanged: {}, changed: { priority: 1 }, added: { keyHashes: [hash] } }, ["kimi"]),
    maxBodyBytes: 99,
  };
  const dryRun = await requestJson("PUT", "/config?dryRun=true", nextConfig);
  expect(dryRun.diff).toMatchObject({
    tenants: { added: { names: ["added"] }, changed: { names: ["changed"] }, removed: { names: ["removed"] } },
    models: { removed: { count: 1, names: ["other"] } },
    settings: { changed: { names: ["maxBodyBytes"] } },
  });
  expect(await requestError("PUT", "/config?dryrun=true", nextConfig)).toMatch(/^400 .*the nearest is "dryRun"/);
  expect(await getModelAccess(key)).toBe(401);
  expect(await getHistoryAndAudit()).toEqual(before);
  expect(await requestJson("PUT", "/config", nextConfig)).toEqual({ ...dryRun, version: dryRun.version + 1 });
  expect(await getModelAccess(key)).toEqual(["kimi"]);
});

it("writes nothing when a file is applied again", async () => {
  const { version } = await applyTenants({ a: {}, b: {} });
  const before = await getHistoryAndAudit();
  expect(await applyTenants({ b: {}, a: { maxEffort: "max" } })).toMatchObject({ version, changed: false });
  expect(await getHistoryAndAudit()).toEqual(before);
});

it("moves, removes and restores the config's keys", async () => {
  const [moved, dropped] = [createKey(), createKey()];
  const { version } = await applyTenants({ z: { keyHashes: [moved.hash, dropped.hash] }, a: { models: ["kimi"] } });
  await applyTenants({ z: {}, a: { models: ["kimi"], keyHashes: [moved.hash] } });
  expect([await getModelAccess(moved.key), await getModelAccess(dropped.key)]).toEqual([["kimi"], 401]);
  expect((await requestJson("GET", `/config?version=${version}`)).tenants.z.keyHashes).toHaveLength(2);
  expect(await requestJson("POST", "/config/revert", { version })).toMatchObject({ version: version + 2 });
  expect([await getModelAccess(moved.key), await getModelAccess(dropped.key)]).toEqual([ALL_MODELS, ALL_MODELS]);
  expect(await requestError("POST", "/config/revert", { version: 999 })).toMatch(/^404 /);
});

it("disables a removed tenant's minted keys until it is declared again, and keeps its usage", async () => {
  await applyTenants({ removed: {} });
  const { key } = await requestJson("POST", "/tenants/removed/keys");
  await applyTenants();
  expect(await getModelAccess(key)).toBe(401);
  expect(await requestError("GET", "/tenants/removed")).toMatch(/^404 /);
  expect(await requestJson("GET", "/usage?tenant=removed")).toMatchObject({ requests: 0 });
  await applyTenants({ removed: {} });
  expect(await getModelAccess(key)).toEqual(ALL_MODELS);
  await applyTenants();
  await requestJson("POST", "/tenants", { id: "removed" });
  expect(await getModelAccess(key)).toBe(401);
});

it("does not give a new tenant the minted keys of a removed tenant with the same id", async () => {
  const { version } = await applyTenants({ reused: { keyHashes: [createKey().hash] } });
  const { id, key } = await requestJson("POST", "/tenants/reused/keys");
  await applyTenants();
  const newTenants = { reused: { keyHashes: [createKey().hash] } };
  expect(await requestError("PUT", "/config", buildAdminConfig(newTenants))).toMatch(
    /^400 .*tenants\.reused: .*would work again/s,
  );
  expect(await getModelAccess(key)).toBe(401);

  await requestJson("POST", "/config/revert", { version });
  expect(await getModelAccess(key)).toEqual(ALL_MODELS);
  await requestJson("DELETE", `/tenants/reused/keys/${id}`);
  await applyTenants();
  expect(await applyTenants(newTenants)).toMatchObject({ changed: true });
});

it("keeps a key revoked, although the config removes it and lists it again", async () => {
  const { key, hash } = createKey();
  await applyTenants({ leaked: { keyHashes: [hash] } });
  await requestJson("DELETE", `/tenants/leaked/keys/${getKeyId(hash)}`);
  await applyTenants();
  await applyTenants({ renamed: { keyHashes: [hash] } });
  expect(await getModelAccess(key)).toBe(401);
});

it("rejects a config that conflicts with stored state, and applies none of it", async () => {
  await requestJson("POST", "/tenants", { id: "created", policy: { models: ["other"] } });
  const { key } = await requestJson("POST", "/tenants/created/keys");
  const before = await getHistoryAndAudit();
  const config = buildAdminConfig({ created: {}, duplicate: { keyHashes: [hashKey(key)] } }, ["kimi"]);
  config.clusters.eu = { url: "https://eu.example", region: "eu", apiKeyEnv: "UNSET_KEY" };
  expect((await requestError("PUT", "/config", config)).split("\n")).toEqual([
    "400 clusters.eu.apiKeyEnv: the gateway has no secret UNSET_KEY",
    "tenants.created: the admin API has made a tenant with this id",
    'tenants.duplicate.keyHashes[0]: this key was minted for "created"',
    expect.stringContaining('tenants.created.models[0]: unknown model "other"'),
  ]);
  expect(await getHistoryAndAudit()).toEqual(before);
  expect(await getModelAccess(key)).toEqual(["other"]);
});

it("accepts JSON with a byte order mark and CRLF, and rejects a body that is not JSON", async () => {
  const putConfig = (body: string) =>
    fetch(`${gateway.url}/admin/config?dryRun=1`, {
      method: "PUT",
      headers: { authorization: `Bearer ${ADMIN_KEY}` },
      body,
    });
  const pricedConfig = JSON.stringify(buildAdminConfig()).replace(
    '"stable"',
    '"price":{"input":0.50,"output":1.0},"stable"',
  );
  expect((await putConfig(`\uFEFF${pricedConfig}\r\n`)).status).toBe(200);
  expect(await (await putConfig("clusters: {}")).text()).toContain("not valid JSON");
});

it("paginates a large config, and rejects a single page as a config", async () => {
  const keys = Array.from({ length: 1200 }, createKey);
  const applied = await applyTenants(
    Object.fromEntries(keys.map(({ hash }, index) => [`t${index}`, { keyHashes: [hash] }])),
  );
  expect(applied.diff.tenants.added).toMatchObject({ count: 1200, names: { length: 100 } });
  for (const { key } of keys.slice(-20)) expect(await getModelAccess(key)).toEqual(ALL_MODELS);
  const ids = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await requestJson("GET", `/config?limit=500&cursor=${cursor}`);
    ids.push(...Object.keys(page.tenants));
    cursor = page.nextCursor;
  }
  expect(ids).toEqual(keys.map((_, index) => `t${index}`).sort());
  expect(await requestError("PUT", "/config", await requestJson("GET", "/config"))).toMatch(/^400 /);
});

it("rejects a config whose expectedVersion is stale", async () => {
  const { version: expectedVersion } = await applyTenants({ first: {} });
  const path = `/config?expectedVersion=${expectedVersion}`;
  expect(await requestJson("PUT", path, buildAdminConfig({ concurrent: {} }))).toMatchObject({
    version: expectedVersion + 1,
  });
  expect(await requestError("PUT", path, buildAdminConfig({ stale: {} }))).toMatch(`409 Nothing was changed`);
  expect(Object.keys((await requestJson("GET", "/config")).tenants)).toEqual(["concurrent"]);
});
