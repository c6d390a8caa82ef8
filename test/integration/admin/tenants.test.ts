import { expect, it } from "vitest";
import { createKey, getKeyId } from "../../../src/tenants/keys.ts";
import { buildAdminConfig, useAdmin } from "../../support/admin/harness.ts";

const revoked = createKey();
const tenants = { declared: { keyHashes: [revoked.hash] } };
const { gateway, requestJson, requestError, getModelAccess } = await useAdmin(buildAdminConfig(tenants));
const ALL_MODELS = ["kimi", "other"];

it("creates, changes, suspends and deletes a tenant, and audits each step without its key", async () => {
  const id = "Müller & Söhne/eu";
  const path = `/tenants/${encodeURIComponent(id)}`;
  await requestJson("POST", "/tenants", { id, policy: { models: ["kimi"] } });
  const { key } = await requestJson("POST", `${path}/keys`, { name: "ci" });
  expect(await getModelAccess(key)).toEqual(["kimi"]);
  await requestJson("PATCH", path, { policy: { models: null } });
  expect(await getModelAccess(key)).toEqual(ALL_MODELS);
  await requestJson("POST", `${path}/suspend`);
  expect(await getModelAccess(key)).toBe(403);
  await requestJson("POST", `${path}/resume`);
  expect(await getModelAccess(key)).toEqual(ALL_MODELS);
  const listed = await requestJson("GET", `${path}/keys`);
  expect(listed.items).toMatchObject([{ name: "ci", source: "api" }]);
  await requestJson("DELETE", path);
  expect(await getModelAccess(key)).toBe(401);

  const audit = await requestJson("GET", "/audit?limit=6");
  expect(audit.items.map(({ action }: { action: string }) => action).join(" ")).toBe(
    "tenant.delete tenant.resume tenant.suspend tenant.change key.mint tenant.create",
  );
  expect((await requestJson("GET", `/audit?cursor=${audit.nextCursor}`)).items).toMatchObject([{ actor: "launcher" }]);
  expect(JSON.stringify([audit, listed, gateway.log])).not.toContain(key);
  await requestJson("POST", "/tenants", { id });
  expect(await getModelAccess(key)).toBe(401);
});

it("keeps the limits that a change does not name", async () => {
  await requestJson("POST", "/tenants", { id: "limited", policy: { limits: { concurrency: 2 }, maxEffort: "low" } });
  await requestJson("PATCH", "/tenants/limited", { policy: { limits: { tokensPerMinute: 9 } } });
  expect((await requestJson("GET", "/tenants/limited")).policy).toMatchObject({
    limits: { concurrency: 2, tokensPerMinute: 9 },
    maxEffort: "low",
  });
});

it("expires, extends, revokes and paginates keys", async () => {
  await requestJson("POST", "/tenants", { id: "keyed" });
  const { id, key } = await requestJson("POST", "/tenants/keyed/keys");
  const second = await requestJson("POST", "/tenants/keyed/keys", { expiresAt: "2099-01-01T02:00:00+02:00" });
  expect(second.expiresAt).toBe("2099-01-01T00:00:00.000Z");
  const path = `/tenants/keyed/keys/${id}`;
  await requestJson("PATCH", path, { expiresAt: "2020-01-01T00:00:00Z" });
  expect(await getModelAccess(key)).toBe(401);
  await requestJson("PATCH", path, { expiresAt: null });
  expect(await getModelAccess(key)).toEqual(ALL_MODELS);
  expect(await requestError("DELETE", `/tenants/declared/keys/${id}`)).toMatch(/^404 /);
  await requestJson("DELETE", path);
  expect([await getModelAccess(key), await getModelAccess(second.key)]).toEqual([401, ALL_MODELS]);
  expect(await requestError("PATCH", path, { expiresAt: null })).toMatch(/^409 /);
  const firstPage = await requestJson("GET", "/tenants/keyed/keys?limit=1");
  const nextPage = await requestJson("GET", `/tenants/keyed/keys?cursor=${firstPage.nextCursor}`);
  expect([...firstPage.items, ...nextPage.items].map(({ id }) => id)).toEqual([id, second.id].sort());
});

it.each([
  ["POST", "/tenants", { id: "declared" }, /^409 .*already exists/],
  ["POST", "/tenants", { id: "new", policy: { region: ["eu"] } }, /^400 .*the nearest is "regions"/],
  ["POST", "/tenants", { id: "new", policy: { limits: { monthlyUsd: 1 } } }, /^400 .*no price/],
  ["POST", "/tenants", { id: "new", policy: { tools: { deny: ["x".repeat(20_000)] } } }, /^400 .*is over/],
  ["PATCH", "/tenants/declared", { policy: { priority: 1 } }, /^409 The config declares/],
  ["DELETE", "/tenants/declared", undefined, /^409 The config declares/],
  ["POST", "/tenants/declared/keys", { expiresAt: "2020-01-01T00:00:00Z" }, /^400 .*in the past/],
  ["POST", "/tenants/new/keys", {}, /^404 /],
  ["POST", "/clusters/us/drain", {}, /^404 /],
  ["GET", "/tenants?limit=100000", undefined, /^400 query.limit/],
])("rejects %s %s (%#)", async (method, path, body, expectedError) => {
  expect(await requestError(method, path, body)).toMatch(expectedError);
});

it("keeps changes made through the API after a restart with a changed config", async () => {
  await requestJson("POST", "/tenants", { id: "persistent" });
  const apiTenantKey = await requestJson("POST", "/tenants/persistent/keys");
  const minted = await requestJson("POST", "/tenants/declared/keys");
  await requestJson("DELETE", `/tenants/declared/keys/${getKeyId(revoked.hash)}`);
  await requestJson("POST", "/tenants/declared/suspend");
  await requestJson("POST", "/clusters/eu/drain");
  await gateway.restart(buildAdminConfig({ declared: { ...tenants.declared, priority: 3 } }));
  expect([
    await getModelAccess(apiTenantKey.key),
    await getModelAccess(minted.key),
    await getModelAccess(revoked.key),
  ]).toEqual([ALL_MODELS, 403, 401]);
  expect((await requestJson("GET", "/clusters")).items).toMatchObject([{ id: "eu", drained: true }]);
  expect((await requestJson("GET", "/config/history")).items).toMatchObject([{ version: 2 }, { version: 1 }]);
});
