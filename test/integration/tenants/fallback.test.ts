import { afterAll, expect, test } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { useGatewayWithTenants } from "../../support/stack.ts";

const [stable, canary] = await Promise.all(
  [0, 1].map(() => startSimulator({ family: "deepseek-v4", frames: "incremental" })),
);
const buildVersion = (cluster: string, maxTokens: number) => ({
  family: "deepseek-v4",
  thinking: false,
  clusters: [cluster],
  maxTokens,
});
const { tenants } = await useGatewayWithTenants(
  {
    clusters: { stable: { url: stable.url, region: "eu" }, canary: { url: canary.url, region: "eu" } },
    models: {
      m: {
        // A dollar buys a thousand tokens of output.
        price: { input: 0, output: 1000 },
        stable: "stable",
        versions: { stable: buildVersion("stable", 20_000), canary: buildVersion("canary", 8192) },
        canary: { version: "canary", steps: [99.999] },
      },
    },
  },
  { small: { limits: { monthlyUsd: 10 } }, large: { limits: { monthlyUsd: 100 } } },
);
afterAll(() => Promise.all([stable.close(), canary.close()]));
canary.script = () => ({ status: 500 });
stable.script = () => ({ output: Array(30_000).fill(" a"), backlog: "packed" });

test.for([
  ["small", 10_000],
  ["large", 20_000],
])("after a fallback, a %s budget is reserved against the stable version's output limit", async ([name, expected]) => {
  const callCount = canary.calls.length;
  const { usage } = await tenants[name].complete({ model: "m" });
  expect(canary.calls.length).toBeGreaterThan(callCount);
  expect(usage.completion_tokens).toBe(expected);
});
