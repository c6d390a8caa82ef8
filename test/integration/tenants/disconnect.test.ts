import { once } from "node:events";
import { request } from "node:http";
import { finished } from "node:stream/promises";
import { describe, expect, test } from "vitest";
import { useStack } from "../../support/stack.ts";

const { user, tenants, clusters, log } = await useStack({
  models: {
    generating: { family: "deepseek-v4", frames: "incremental" },
    silent: { family: "deepseek-v4" },
    failing: { family: "deepseek-v4", cluster: { timeouts: { firstTokenSeconds: 2 } } },
  },
  tenants: { generating: { limits: { concurrency: 1 } }, silent: { limits: { concurrency: 1 } } },
  intervals: { heartbeatMs: 500 },
});

function sendRequest(client, model: string) {
  const headers = { authorization: `Bearer ${client.apiKey}` };
  return request(`${client.baseURL}/chat/completions`, { method: "POST", headers })
    .on("error", () => {})
    .end(JSON.stringify({ model, messages: [{ role: "user", content: "Hi" }] }));
}

describe.concurrent("an unstreamed response", () => {
  test.for([
    ["generating", { output: Array(2000).fill(" a"), tokenMs: 20 }],
    ["silent", { output: [], end: "stall" }],
  ])("whose client closes its socket stops a %s cluster at the first heartbeat", async ([model, script]) => {
    const client = tenants[model];
    const started = new Promise((resolve) => {
      clusters[model].script = (call) => {
        resolve(call);
        return script;
      };
    });
    const post = sendRequest(client, model);
    const call = await started;
    post.destroy();
    await call.closed;
    // The cluster needs at least 20 ms for a token.
    expect(call.sent).toBeLessThan(500);
    const findLogLine = () => log.find((line) => line.includes(`"tenant":"${model}"`));
    await expect.poll(findLogLine).toContain("client-left");

    clusters[model].script = () => ({ output: "Hello." });
    expect((await client.post({ model })).status).toBe(200);
  });

  test("that fails after a heartbeat sends the error, and is then aborted so that it cannot be read as a success", async () => {
    clusters.failing.script = () => ({ output: [], end: "stall" });
    const [response] = await once(sendRequest(user, "failing"), "response");
    const chunks = [];
    await expect(finished(response.on("data", (chunk) => chunks.push(chunk)))).rejects.toThrow();
    expect(JSON.parse(chunks.join("")).error.message).toContain("unavailable");
  });
});
