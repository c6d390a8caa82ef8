import { afterAll, expect, test } from "vitest";
import { startUpstream } from "../../../bench/memory/upstream.ts";
import { useGatewayWithTenants } from "../../support/stack.ts";

const upstreams = {
  short: await startUpstream({ tokens: 1 }),
  paused: await startUpstream({ tokens: 128, pause: "stream" }),
};
const ids = Object.keys(upstreams);
const { tenants } = await useGatewayWithTenants(
  {
    clusters: Object.fromEntries(ids.map((id) => [id, { url: upstreams[id].url, region: "eu" }])),
    models: Object.fromEntries(
      ids.map((id) => [
        id,
        { stable: "a", versions: { a: { family: "deepseek-v4", thinking: false, clusters: [id] } } },
      ]),
    ),
  },
  { first: {}, second: {} },
);
afterAll(() => {
  for (const upstream of Object.values(upstreams)) upstream.close();
});

const buildText = (bytes: number) => "".padEnd(bytes, "word ");

/** Opens streams that each keep a 1 MB tool schema, until one is rejected. */
async function fillShare(client) {
  const tools = [{ type: "function", function: { name: "f", parameters: { description: buildText(1_000_000) } } }];
  const responses = [];
  do responses.push(await client.post({ model: "paused", stream: true, tool_choice: "none", tools }));
  while (responses.at(-1).ok && responses.length < 200);
  return responses;
}

test("two tenants whose open streams fill their shares leave memory for a third", async () => {
  const [first, second] = [await fillShare(tenants.first), await fillShare(tenants.second)];
  expect([first.at(-1).status, second.at(-1).status]).toEqual([429, 429]);
  expect(first.length).toBeGreaterThan(60);
  expect(second.length).toBeGreaterThan(10);

  const response = await tenants.user.post({
    model: "short",
    messages: [{ role: "user", content: buildText(1_000_000) }],
  });
  expect(response.status).toBe(200);
});
