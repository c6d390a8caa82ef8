import { afterAll, expect, it } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { createOpenAiClient } from "../../support/sdks.ts";
import { useGateway } from "../../support/stack.ts";

const family = "deepseek-v4";
const [clusterA, clusterB] = await Promise.all([startSimulator({ family }), startSimulator({ family })]);
clusterA.script = () => ({ output: "a" });
clusterB.script = () => ({ output: "b" });
const { key, hash } = createKey();
const { url } = await useGateway({
  clusters: { a: { url: clusterA.url, region: "eu" }, b: { url: clusterB.url, region: "eu" } },
  models: {
    pooled: { stable: "old", versions: { old: { family, clusters: ["a", "b"] } } },
    rolling: {
      stable: "old",
      versions: { old: { family, clusters: ["a"] }, new: { family, clusters: ["b"] } },
      canary: { version: "new", steps: [90] },
    },
  },
  tenants: { raw: { rawPrompts: true, keyHashes: [hash] } },
});
afterAll(() => Promise.all([clusterA.close(), clusterB.close()]));
const { completions } = createOpenAiClient({ baseURL: `${url}/v1`, apiKey: key });

/** Sends 20 prompts, and returns the ids of the clusters that served them. */
async function getServingClusters(model: string, buildPrompt: (index: number) => string) {
  const clusterIds = new Set<string>();
  for (let index = 0; index < 20; index++)
    clusterIds.add((await completions.create({ model, prompt: buildPrompt(index) })).choices[0].text);
  return [...clusterIds].sort();
}

it("routes prompts with a common prefix to one cluster, and distributes others", async () => {
  const prefix = "word ".repeat(1000);
  expect(await getServingClusters("pooled", (index) => prefix + index)).toHaveLength(1);
  expect(await getServingClusters("pooled", (index) => index + prefix)).toEqual(["a", "b"]);
});

it("never routes raw prompts to a canary", async () => {
  expect(await getServingClusters("rolling", (index) => `Prompt ${index}`)).toEqual(["a"]);
});
