import { Validator } from "@cfworker/json-schema";
import { expect, it } from "vitest";
import { ADMIN_KEY, useStack } from "../../support/stack.ts";

const { url, admin, user } = await useStack({ models: { kimi: { family: "kimi-k3" } }, tenants: { zed: {} } });
const getJson = async (path: string) => JSON.parse(await (await admin("GET", path)).text());
const { paths } = await getJson("/admin/openapi.json");

it("requires the admin key on every route", async () => {
  const routes = Object.keys(paths).flatMap((path) =>
    Object.keys(paths[path]).map((method) => [method.toUpperCase(), path]),
  );
  expect(routes.length).toBeGreaterThan(20);
  for (const [method, path] of routes) {
    for (const key of ["", user.apiKey, ADMIN_KEY.slice(0, -1)]) {
      expect((await fetch(url + path, { method, headers: { authorization: `Bearer ${key}` } })).status).toBe(401);
    }
  }
});

it("reports usage immediately, as JSON and CSV, by tenant or in pages", async () => {
  const { usage } = await user.complete({ model: "kimi" });
  const counts = { requests: 1, promptTokens: usage?.prompt_tokens, completionTokens: usage?.completion_tokens };
  expect(await getJson("/admin/usage?tenant=user&groupBy=model")).toMatchObject({
    ...counts,
    rows: [{ model: "kimi" }],
  });
  expect(await getJson("/admin/usage?limit=1")).toMatchObject({ ...counts, nextCursor: "user" });
  expect(await getJson("/admin/usage?cursor=user")).toMatchObject({ requests: 0, nextCursor: null });
  const csv = await admin("GET", "/admin/usage?format=csv&limit=1");
  expect(csv.headers.get("x-next-cursor")).toBe("user");
  expect(await csv.text()).toMatch(/^tenant,requests,.*\nuser,1,/);
  expect((await admin("GET", "/admin/usage?tenant=nobody")).status).toBe(404);
  expect((await admin("GET", "/admin/usage?tenent=user")).status).toBe(400);
  expect(await (await admin("GET", "/admin/metrics")).text()).toContain('model="kimi"');
});

it("sends no request to a drained cluster", async () => {
  await admin("POST", "/admin/clusters/kimi/drain");
  expect((await user.post({ model: "kimi" })).status).toBe(503);
  await admin("POST", "/admin/clusters/kimi/undrain");
  expect((await user.post({ model: "kimi" })).status).toBe(200);
});

it("returns responses that match its OpenAPI document", async () => {
  const jsonPaths = Object.keys(paths).filter((path) => paths[path].get?.responses[200].content["application/json"]);
  expect(jsonPaths.length).toBeGreaterThan(7);
  const { catalog, tenants } = await getJson("/admin/config");
  const { kimi } = catalog.models;
  const models = { kimi: { ...kimi, versions: { ...kimi.versions, b: kimi.versions.a }, canary: { version: "b" } } };
  expect((await admin("PUT", "/admin/config", { ...catalog, models, tenants })).status).toBe(200);
  for (const path of jsonPaths) {
    const { schema } = paths[path].get.responses[200].content["application/json"];
    expect(
      new Validator(schema).validate(await getJson(path.replace("{id}", "user").replace("{model}", "kimi"))).errors,
      path,
    ).toEqual([]);
  }
});
