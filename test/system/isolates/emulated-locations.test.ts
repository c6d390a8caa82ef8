// A Durable Object stays near its first caller. The emulation records each first call and its location hint.
import { expect, test } from "vitest";
import { useEmulatedGateway } from "../../support/isolates/emulated-gateway.ts";
import { getChatStatus } from "../../support/isolates/multi-isolate-gateway.ts";
import { ADMIN_KEY } from "../../support/stack.ts";

/** More than a page of the export, and sorted before the tenants that have usage. */
const idleTenants = Object.fromEntries(Array.from({ length: 210 }, (_, index) => [`a-idle-${index}`, {}]));
const source = await useEmulatedGateway({ european: { regions: ["eu"] }, unrestricted: {} });
const outageGateway = await useEmulatedGateway({ user: { limits: { monthlyUsd: 1 } } });
const target = await useEmulatedGateway(undefined);

async function exportState() {
  let text = "";
  for (let query: string | undefined = ""; query !== undefined; ) {
    const response = await source.admin("GET", `/export${query}`);
    text += await response.text();
    const cursor = response.headers.get("x-next-cursor");
    query = cursor ? `?cursor=${cursor}` : undefined;
  }
  return text;
}

test("a usage report and an export create no ledger", async () => {
  await source.overrideConfig({ tenants: { ...source.config.tenants, ...idleTenants } });
  expect(await (await source.admin("GET", "/usage")).json()).toMatchObject({ requests: 0 });
  expect(await source.getUsage("european")).toMatchObject({ requests: 0 });
  await exportState();
  expect((await source.getRecord()).creations.filter(({ binding }) => binding === "LEDGERS")).toEqual([]);
});

test("a ledger that is created while the control object is unreachable serves, and is reported later", async () => {
  const [client] = outageGateway.clients.user;
  await fetch(`${client.baseURL}/models`, { headers: { authorization: `Bearer ${client.apiKey}` } });
  await outageGateway.emulate({ unreachableBindings: ["CONTROL"] });
  expect(await getChatStatus(client)).toBe(200);
  await outageGateway.emulate({});
  await expect
    .poll(() => outageGateway.getUsage("user"), { timeout: 20_000, interval: 250 })
    .toMatchObject({ requests: 1 });
});

test("an import creates each ledger near its tenant's preferred region", async () => {
  for (const [client] of Object.values(source.clients)) expect(await getChatStatus(client)).toBe(200);
  await source.overrideConfig({
    tenants: { ...source.config.tenants, ...idleTenants },
    regions: { eu: { latitude: 52, longitude: 21 } },
  });
  const response = await fetch(`${target.urls[0]}/admin/import`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_KEY}` },
    body: await exportState(),
  });
  expect(await response.json()).toMatchObject({ done: true });
  const ledgers = (await target.getRecord()).creations.filter(({ binding }) => binding === "LEDGERS");
  expect(Object.fromEntries(ledgers.map(({ name, locationHint }) => [name, locationHint]))).toStrictEqual({
    european: "eeur",
    unrestricted: undefined,
  });
  expect(await (await target.admin("GET", "/usage?cursor=b")).json()).toMatchObject({ requests: 2 });
});
