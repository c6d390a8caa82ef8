// Three simulated clusters and one that is down, with a canary whose tool calls are sometimes misspelled.
import type { ConfigInput } from "../../../src/config/schema.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { type Simulator, startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { Client } from "../../support/client.ts";

export const MODEL = "deepseek-ai/v4";
const FAMILY = "deepseek-v4";
const TOOLS = [{ type: "function", function: { name: "get_weather", parameters: { type: "object" } } }];

export async function startFixture() {
  const [stable, canary, spare, down] = await Promise.all(
    [FAMILY, FAMILY, "kimi-k3", "kimi-k3"].map((family) => startSimulator({ family, frames: "incremental" })),
  );
  await down.close();
  const { key, hash } = createKey();
  const price = { input: 300, output: 1200 };
  const versions = {
    "0731": { family: FAMILY, clusters: ["simulated-1"] },
    "1017": { family: FAMILY, clusters: ["simulated-2"] },
  };
  const config: ConfigInput = {
    clusters: {
      "simulated-1": { url: stable.url, region: "europe" },
      "simulated-2": { url: canary.url, region: "europe" },
      "simulated-3": { url: spare.url, region: "america" },
      "simulated-4": { url: down.url, region: "america" },
    },
    models: {
      [MODEL]: { price, stable: "0731", versions, canary: { version: "1017", steps: [25, 50], stepSeconds: 0 } },
      kimi: { price, stable: "a", versions: { a: { family: "kimi-k3", clusters: ["simulated-3", "simulated-4"] } } },
    },
    tenants: { acme: { keyHashes: [hash] } },
  };
  return {
    config,
    stable,
    canary,
    /** Sends one request in each of `count` new conversations. */
    async sendConversations(url: string, count: number, model = MODEL, apiKey = key) {
      const client = new Client(url, apiKey);
      const sendRequest = () =>
        client.chat({ model, messages: [{ role: "user", content: crypto.randomUUID() }], tools: TOOLS });
      await Promise.all(Array.from({ length: count }, sendRequest));
    },
    close: () => Promise.all([stable, canary, spare].map((cluster) => cluster.close())),
  };
}

export function misspellEveryNthCall(cluster: Simulator, interval: number) {
  let count = 0;
  cluster.script = () => {
    const calls = [{ name: ++count % interval === 0 ? "get_wether" : "get_weather", arguments: "{}" }];
    return { output: FAMILIES.get(FAMILY).renderAssistantOutput({ reasoning: "", content: "", calls }, false) };
  };
}
