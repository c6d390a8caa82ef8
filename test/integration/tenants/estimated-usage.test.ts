import { request } from "node:http";
import { expect, test } from "vitest";
import { useStack } from "../../support/stack.ts";

const { user, clusters, admin } = await useStack({ models: { m: { family: "deepseek-v4" } } });

test("a client that disconnects before the first token pays for an estimate of its prompt", async () => {
  const headers = { authorization: `Bearer ${user.apiKey}` };
  const post = request(`${user.baseURL}/chat/completions`, { method: "POST", headers }).on("error", () => {});
  clusters.m.script = () => {
    setTimeout(() => post.socket?.resetAndDestroy(), 200);
    return { output: [], end: "stall" };
  };
  post.end(JSON.stringify({ model: "m", n: 2, messages: [{ role: "user", content: "word ".repeat(800) }] }));

  const getUsage = async () => (await admin("GET", "/admin/usage?tenant=user")).json();
  await expect.poll(getUsage, { interval: 250 }).toMatchObject({ requests: 1, estimatedRequests: 1 });
  const promptTokens = Math.ceil(clusters.m.lastCall.prompt.length / 4);
  expect(await getUsage()).toMatchObject({ promptTokens, completionTokens: 0 });
});
