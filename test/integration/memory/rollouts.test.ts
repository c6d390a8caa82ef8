import { request } from "node:http";
import { afterAll, expect, test } from "vitest";
import { startUpstream } from "../../../bench/memory/upstream.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { buildUserMessage } from "../../support/chat/harness.ts";
import { useGatewayWithTenants } from "../../support/stack.ts";

const MIB = 1024 * 1024;

const upstream = await startUpstream({ tokens: 1 });
const buildVersion = (cluster: string) => ({
  ...buildSimulatedVersion("deepseek-v4"),
  thinking: false,
  clusters: [cluster],
});
const { tenants, admin, log } = await useGatewayWithTenants({
  clusters: {
    raw: { url: upstream.url, region: "eu" },
    chat: { url: `${upstream.url}/`, region: "eu", transport: "chat" },
  },
  models: {
    m: {
      stable: "a",
      versions: { a: buildVersion("raw"), b: buildVersion("chat") },
      shadow: { version: "b", percent: 100 },
    },
  },
});
const { user } = tenants;
afterAll(() => upstream.close());

test("a shadow request that the gateway has no memory for does not count against its version", async () => {
  // This stalled upload leaves memory to copy a request of 10 MiB, but not to encode the copy as chat messages.
  const headers = { authorization: `Bearer ${user.apiKey}`, "content-length": 11 * MIB };
  const upload = request(`${user.baseURL}/chat/completions`, { method: "POST", headers }).on("error", () => {});
  await new Promise((resolve) => upload.write(Buffer.alloc(11 * MIB - 1), resolve));
  const response = await user.post({ model: "m", ...buildUserMessage("".padEnd(10 * MIB, "word ")) });
  expect([response.status, (await response.text()).length > 0]).toEqual([200, true]);
  await expect.poll(() => log.some((line) => line.includes('"api":"shadow","status":429'))).toBe(true);
  upload.socket?.resetAndDestroy();

  await (await user.post({ model: "m", ...buildUserMessage("Hi") })).text();
  const getSummary = async () => JSON.parse(await (await admin("GET", "/admin/rollouts/m")).text()).summary;
  await expect.poll(async () => (await getSummary())?.stable.conversations).toBeGreaterThan(0);
  expect((await getSummary()).canary).toMatchObject({ conversations: 1, faulty: 0 });
});
