import { afterAll, expect, it } from "vitest";
import { EXPORT_FORMAT, getNextPosition, START_POSITION } from "../../../src/control/contract/export-format.ts";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { buildAdminConfig, useAdmin } from "../../support/admin/harness.ts";
import { Client } from "../../support/client.ts";
import { ADMIN_KEY } from "../../support/stack.ts";

const cluster = await startSimulator({ family: "kimi-k3" });
afterAll(() => cluster.close());
const [shared, local, declared] = [createKey(), createKey(), createKey()];
const version = { family: "kimi-k3", clusters: ["eu"] };
// Enough for several pages of ledgers, and for a table of several chunks.
const fillerTenants = Array.from({ length: 230 }, (_, index) => [
  `filler-${index}`,
  { tools: { deny: ["x".repeat(3000)] } },
]);
const config = {
  clusters: { eu: { url: cluster.url, region: "eu" }, spare: { url: cluster.url, region: "eu" } },
  models: {
    kimi: {
      price: { input: 1_000_000, output: 1_000_000 },
      stable: "a",
      versions: { a: version, b: version },
      canary: { version: "b", steps: [50] },
    },
  },
  tenants: { ...Object.fromEntries(fillerTenants), zed: { keyHashes: [declared.hash, shared.hash] } },
};
const targetConfig = buildAdminConfig({ local: { keyHashes: [local.hash, shared.hash] } });
const [source, target, nonEmpty] = await Promise.all([useAdmin(config), useAdmin(targetConfig), useAdmin(config)]);
const createClient = ({ gateway }, key: string) => new Client(gateway.url, key);

async function exportLines({ gateway }) {
  let text = "";
  for (let query = ""; ; ) {
    const page = await gateway.admin("GET", `/admin/export${query}`);
    expect(page.status).toBe(200);
    text += await page.text();
    if (!page.headers.has("x-next-cursor")) return text.trimEnd().split("\n");
    query = `?cursor=${page.headers.get("x-next-cursor")}`;
  }
}

async function postJson({ gateway }, path: string, key: string, body: string) {
  const response = await fetch(gateway.url + path, {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body,
  });
  return JSON.parse(await response.text());
}

async function importLines(instance, lines: string[]) {
  const result = await postJson(instance, "/admin/import", ADMIN_KEY, lines.join("\r\n"));
  return result.error?.message ?? result;
}

/** Serializes `contents` as export lines, with valid chained checksums. */
function addChecksums(...contents: object[]) {
  let position = START_POSITION;
  return contents.map((content) => {
    position = getNextPosition(position, content);
    return JSON.stringify({ ...content, ...position });
  });
}

const createResponse = (instance, body: object) =>
  postJson(instance, "/v1/responses", declared.key, JSON.stringify({ model: "kimi", ...body }));
const keys: Record<string, string> = {};
let exportedLines: string[];
let encryptedReasoning: string;

it("exports everything between a header and an end marker", async () => {
  for (const id of ["spent", "deleted", "suspended", "revoked"]) {
    await source.requestJson("POST", "/tenants", {
      id,
      policy: id === "spent" ? { limits: { monthlyUsd: 5000 } } : {},
    });
    keys[id] = (await source.requestJson("POST", `/tenants/${id}/keys`)).key;
    await createClient(source, keys[id]).chat({ model: "kimi", max_tokens: 20 });
  }
  await source.requestJson("PATCH", "/tenants/spent", { policy: { limits: { monthlyUsd: 1 } } });
  await source.requestJson("DELETE", "/tenants/deleted");
  await source.requestJson("POST", "/tenants/suspended/suspend");
  await source.requestJson(
    "DELETE",
    `/tenants/revoked/keys/${(await source.requestJson("GET", "/tenants/revoked/keys")).items[0].id}`,
  );
  await source.requestJson("POST", "/clusters/spare/drain");
  const { output } = await createResponse(source, { input: "Hi", include: ["reasoning.encrypted_content"] });
  encryptedReasoning = output[0].encrypted_content;
  await source.requestJson("POST", "/rollouts/kimi/pause");
  await expect.poll(async () => (await source.requestJson("GET", "/usage?tenant=zed")).requests).toBe(1);

  exportedLines = await exportLines(source);
  expect(JSON.parse(exportedLines[0])).toMatchObject({ type: "header", format: 1 });
  expect(JSON.parse(exportedLines.at(-1))).toMatchObject({ type: "end", line: exportedLines.length });
  expect(exportedLines.filter((line) => line.includes('"table":"tenants"')).length).toBeGreaterThan(1);
  expect(exportedLines.join()).not.toContain(keys.spent);
});

it("paginates usage by day and model over more than 100 tenants", async () => {
  let [requests, pages] = [0, 0];
  for (let cursor = ""; cursor !== null; pages++) {
    const page = await source.requestJson("GET", `/usage?groupBy=day,model&cursor=${cursor}`);
    for (const row of page.rows) requests += row.requests;
    cursor = page.nextCursor;
  }
  expect({ requests, pages }).toEqual({ requests: 5, pages: 3 });
});

it("fails an export if the state changes between its pages", async () => {
  const cursor = (await nonEmpty.gateway.admin("GET", "/admin/export")).headers.get("x-next-cursor");
  await nonEmpty.gateway.restart({ ...config, maxBodyBytes: 1_000_000 });
  const newCursor = (await nonEmpty.gateway.admin("GET", "/admin/export")).headers.get("x-next-cursor");
  expect(newCursor).not.toBe(cursor);
  let page = await nonEmpty.gateway.admin("GET", `/admin/export?cursor=${cursor}`);
  while (page.headers.has("x-next-cursor"))
    page = await nonEmpty.gateway.admin("GET", `/admin/export?cursor=${page.headers.get("x-next-cursor")}`);
  expect(await page.text()).toMatch(/Export again/);
  expect(await nonEmpty.requestError("GET", "/export?cursor=x")).toMatch(/^400 query.cursor/);
});

it("rejects an import into a non-empty gateway, and a corrupt file, and loses nothing", async () => {
  await createClient(nonEmpty, declared.key).chat({ model: "kimi" });
  await expect.poll(async () => (await nonEmpty.requestJson("GET", "/usage?tenant=zed")).requests).toBe(1);
  expect(await importLines(nonEmpty, exportedLines)).toMatch(/has served requests/);
  expect(await nonEmpty.getModelAccess(declared.key)).toEqual(["kimi"]);

  expect(await importLines(target, exportedLines.slice(1))).toMatch(/must begin with/);
  expect(await importLines(target, exportedLines.toSpliced(2, 1))).toMatch(/Line 3 .* must come next/);
  expect(await importLines(target, [exportedLines[0], exportedLines[1].slice(0, 50)])).toMatch(
    /Line 2 .* not a whole line/,
  );
  expect(await importLines(target, [exportedLines[0], exportedLines[1].replace("kimi", "mimi")])).toMatch(
    /Line 2 .* was changed/,
  );
  expect(await importLines(target, ['{"type":"header","format":2}'])).toMatch(/has format 2/);
  expect(await target.getModelAccess(local.key)).toEqual(["kimi", "other"]);
});

it("rejects an unknown table or column", async () => {
  const header = { type: "header", format: EXPORT_FORMAT, source: JSON.parse(exportedLines[0]).source };
  const buildRowsLine = (table: string, row: object) => ({
    type: "rows",
    store: "control",
    name: "main",
    table,
    rows: [row],
  });
  expect(await importLines(target, addChecksums(header, buildRowsLine("outbox", { hash: "a" })))).toMatch(
    /Unknown table "outbox"/,
  );
  expect(await importLines(target, addChecksums(header, buildRowsLine("drains", { "cluster)": "a" })))).toMatch(
    /the columns cluster\./,
  );
  expect(await importLines(target, addChecksums({ ...header, source: "another" }))).toMatch(/unfinished/);
});

it("resumes an interrupted import, and then exports the same file", async () => {
  const partialLines = exportedLines.slice(0, -2);
  expect(await importLines(target, partialLines)).toEqual({ lines: partialLines.length, done: false });
  await target.gateway.restart();
  expect(await target.getModelAccess(declared.key)).toBe(401);
  expect(await target.requestError("POST", "/tenants", { id: "early" })).toMatch(/^409 An import is unfinished/);
  for (const line of partialLines) await importLines(target, [line]);
  expect(await importLines(target, exportedLines.slice(-4))).toEqual({ lines: exportedLines.length, done: true });
  expect(await importLines(target, exportedLines)).toEqual({ lines: exportedLines.length, done: true });
  expect((await exportLines(target)).join("\n") === exportedLines.join("\n")).toBe(true);

  for (const path of ["/audit", "/config/history", "/rollouts/kimi", "/usage?cursor=d&groupBy=tenant,key,version"])
    expect(await target.requestJson("GET", path), path).toEqual(await source.requestJson("GET", path));
  const { state, summary, timeline } = await target.requestJson("GET", "/rollouts/kimi");
  expect([state, summary.stable.conversations + summary.canary.conversations]).toEqual(["paused", 5]);
  expect(timeline[0].summary.canary).toMatchObject({ rate: 0, lower: 0, upper: expect.any(Number) });
});

it("restores keys, limits and the reasoning encryption key", async () => {
  const modelAccess = [declared.key, shared.key, local.key, keys.deleted, keys.suspended, keys.revoked].map(
    target.getModelAccess,
  );
  expect(await Promise.all(modelAccess)).toEqual([["kimi"], ["kimi"], 401, 401, 403, 401]);
  expect((await createClient(target, keys.spent).post({ model: "kimi" })).status).toBe(429);

  const renderPrompt = async (instance, encrypted_content?: string) => {
    const reasoning = { type: "reasoning", summary: [], encrypted_content };
    const call = { type: "function_call", call_id: "c", name: "f", arguments: "{}" };
    const result = { type: "function_call_output", call_id: "c", output: "ok" };
    const request = { model: "kimi", input: [{ role: "user", content: "Hi" }, reasoning, call, result] };
    return (await instance.requestJson("POST", "/explain", { tenant: "zed", api: "responses", request })).prompt;
  };
  expect(await renderPrompt(target, encryptedReasoning)).toBe(await renderPrompt(source, encryptedReasoning));
  expect(await renderPrompt(target, encryptedReasoning)).not.toBe(await renderPrompt(nonEmpty, encryptedReasoning));

  await target.requestJson("POST", "/tenants/zed/suspend");
  expect(await target.getModelAccess(shared.key)).toBe(403);
});

it("ignores a repeated import of the same file, and rejects a different file", async () => {
  expect(await importLines(target, exportedLines)).toMatchObject({ done: true });
  expect(await target.getModelAccess(shared.key)).toBe(403);
  await source.requestJson("POST", "/clusters/spare/undrain");
  expect(await importLines(target, await exportLines(source))).toMatch(/has had another/);
});
