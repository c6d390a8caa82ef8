import { expect, it } from "vitest";
import { buildAdminConfig, useAdmin } from "../../support/admin/harness.ts";
import { createCliRunner } from "../../support/cli/launcher.ts";

const DEFAULTS = { requestsPerMinute: 60, monthlyUsd: 10 };
const config = buildAdminConfig({ declared: { limits: { concurrency: 2 } } }, ["kimi"]);
config.models.kimi = { ...config.models.kimi, price: { input: 1, output: 2 } };
const { gateway, requestJson, requestError } = await useAdmin({ ...config, defaults: { limits: DEFAULTS } });

const getLimits = async (id: string) => (await requestJson("GET", `/tenants/${id}`)).policy.limits;

it.each([
  [undefined, undefined],
  [{}, {}],
  [{ requestsPerMinute: 600 }, { requestsPerMinute: 600, monthlyUsd: 10 }],
  [{ concurrency: 2 }, { ...DEFAULTS, concurrency: 2 }],
  [{ monthlyUsd: 0 }, { requestsPerMinute: 60, monthlyUsd: 0 }],
  [{ monthlyUsd: null }, { requestsPerMinute: 60 }],
  [{ monthlyUsd: "default" }, undefined],
])("stores the limits %j as %j, in a create and in a first update", async (limits, expected) => {
  const [created, updated] = [crypto.randomUUID(), crypto.randomUUID()];
  await requestJson("POST", "/tenants", { id: created, policy: { limits } });
  await requestJson("POST", "/tenants", { id: updated });
  await requestJson("PATCH", `/tenants/${updated}`, { policy: { limits } });
  expect(await getLimits(created)).toEqual(expected);
  expect(await getLimits(updated)).toEqual(expected);
});

it.each([
  [undefined, { requestsPerMinute: 600 }],
  [{}, { requestsPerMinute: 600 }],
  [{ concurrency: 2 }, { requestsPerMinute: 600, concurrency: 2 }],
  [{ monthlyUsd: "default" }, { requestsPerMinute: 600, monthlyUsd: 10 }],
  [{ requestsPerMinute: null }, {}],
  [null, undefined],
])("updates a tenant without a budget by %j to %j", async (limits, expected) => {
  const id = crypto.randomUUID();
  await requestJson("POST", "/tenants", { id, policy: { limits: { requestsPerMinute: 600, monthlyUsd: null } } });
  await requestJson("PATCH", `/tenants/${id}`, { policy: { limits, priority: 1 } });
  expect(await getLimits(id)).toEqual(expected);
});

it("adds no defaults to the limits of a tenant in the config file", async () => {
  expect(await getLimits("declared")).toEqual({ concurrency: 2 });
});

it.each([
  [{ monthlyUsd: "unlimited" }, /^400 .*limits\.monthlyUsd: expected a number, null or "default"/],
  [{ concurrency: 0 }, /^400 .*limits\.concurrency: .*0/],
  [{ monthlyUSD: 5 }, /^400 .*the nearest is "monthlyUsd"/],
])("rejects the limits %j", async (limits, expected) => {
  const id = crypto.randomUUID();
  expect(await requestError("POST", "/tenants", { id, policy: { limits } })).toMatch(expected);
  await requestJson("POST", "/tenants", { id });
  expect(await requestError("PATCH", `/tenants/${id}`, { policy: { limits } })).toMatch(expected);
});

it("keeps the default budget in the CLI until it is removed explicitly", async () => {
  const sluice = createCliRunner(gateway.url);
  expect((await sluice("tenants create acme --rpm 600")).stdout).toContain("600 requests/min, $10/month");
  expect((await sluice("tenants update acme --rpm none --monthly-usd none")).stdout).toMatch(/limits\W+none/);
  expect((await sluice("tenants update acme --unset monthly-usd")).stdout).toMatch(/limits\W+\$10\/month/);
  expect((await sluice("tenants update acme --unset rpm")).stdout).toMatch(/limits\W+default/);
});
