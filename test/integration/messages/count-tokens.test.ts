import { afterAll, expect, test, vi } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { buildMessagesRequest, getRejection, WEATHER_QUESTION, WEATHER_TOOL } from "../../support/messages/harness.ts";
import { createAnthropicClient } from "../../support/sdks.ts";
import { useGateway } from "../../support/stack.ts";

const family = "kimi-k3";
const healthy = await startSimulator({ family });
const noTokenizer = await startSimulator({ family, missingRoutes: ["/v1/tokenize"] });
const wrongKey = await startSimulator({ family, apiKey: "not the gateway's" });
const keys = { user: createKey(), eu: createKey(), limited: createKey(), billed: createKey() };
const buildModel = (...clusters: string[]) => ({ stable: "a", versions: { a: { family, clusters } } });

const gateway = await useGateway({
  clusters: {
    healthy: { url: healthy.url, region: "us" },
    noTokenizer: { url: noTokenizer.url, region: "eu" },
    wrongKey: { url: wrongKey.url, region: "eu" },
  },
  models: {
    k3: buildModel("healthy"),
    mixed: buildModel("noTokenizer", "healthy"),
    failing: buildModel("wrongKey", "healthy"),
  },
  tenants: {
    user: { keyHashes: [keys.user.hash], regions: ["eu", "us"] },
    eu: { keyHashes: [keys.eu.hash], regions: ["eu"] },
    limited: { keyHashes: [keys.limited.hash], limits: { requestsPerMinute: 2, tokensPerMinute: 5 } },
    billed: { keyHashes: [keys.billed.hash], limits: { concurrency: 1 } },
  },
});
afterAll(() => Promise.all([healthy, noTokenizer, wrongKey].map((cluster) => cluster.close())));

const getMessagesApi = (tenant: keyof typeof keys) =>
  createAnthropicClient({ baseURL: `${gateway.url}/v1`, apiKey: keys[tenant].key }).messages;
const buildCountRequest = (model: string) => ({ model, messages: [WEATHER_QUESTION] });

test.each(["Weather in Oslo?", "A file contains <|end_of_msg|> twice: <|end_of_msg|>"])(
  "the count equals a generation's prompt tokens: %s",
  async (content) => {
    const request = {
      model: "k3",
      system: "Be brief.",
      tools: [WEATHER_TOOL],
      messages: [{ role: "user" as const, content }],
    };
    const previousCallCount = healthy.calls.length;
    const { input_tokens: count } = await getMessagesApi("user").countTokens(request);
    expect(healthy.calls.length).toBe(previousCallCount);
    await getMessagesApi("user").create(buildMessagesRequest("k3", request));
    expect(count).toBe(healthy.lastCall.promptTokens);
  },
);

test("it fails over from clusters that cannot tokenize, only within the tenant's regions", async () => {
  const count = await getMessagesApi("user").countTokens(buildCountRequest("k3"));
  expect(await getMessagesApi("user").countTokens(buildCountRequest("mixed"))).toEqual(count);
  expect(await getMessagesApi("user").countTokens(buildCountRequest("failing"))).toEqual(count);
  expect(await getRejection(getMessagesApi("eu").countTokens(buildCountRequest("mixed")))).toMatchObject({
    status: 400,
    message: expect.stringContaining("count tokens"),
  });
  expect(await getRejection(getMessagesApi("eu").countTokens(buildCountRequest("failing")))).toMatchObject({
    status: 503,
  });
});

test("the response has a request-id header", async () => {
  const { headers } = await getMessagesApi("user").countTokens(buildCountRequest("k3")).asResponse();
  expect(headers.get("request-id")).toMatch(/^req_/);
  expect(headers.get("request-id")).toBe(headers.get("x-request-id"));
});

test("images are rejected, not estimated", async () => {
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } } as const;
  const pending = getMessagesApi("user").countTokens({ model: "k3", messages: [{ role: "user", content: [image] }] });
  expect(await getRejection(pending)).toMatchObject({ status: 400, message: expect.stringContaining("Images") });
});

test("it counts as a request, but not as tokens", async () => {
  await getMessagesApi("limited").countTokens(buildCountRequest("k3"));
  await getMessagesApi("limited").countTokens(buildCountRequest("k3"));
  const message = expect.stringContaining("2 requests per minute");
  expect(await getRejection(getMessagesApi("limited").countTokens(buildCountRequest("k3")))).toEqual({
    status: 429,
    type: "rate_limit_error",
    message,
  });
});

test("it releases its concurrency slot, and is not billed", async () => {
  await getMessagesApi("billed").countTokens(buildCountRequest("k3"));
  const { usage } = await getMessagesApi("billed").create(buildMessagesRequest("k3"));
  await vi.waitFor(async () => {
    const billed = await (await gateway.admin("GET", "/admin/usage?tenant=billed")).json();
    expect(billed).toMatchObject({
      requests: 1,
      promptTokens: healthy.lastCall.promptTokens,
      completionTokens: usage.output_tokens,
    });
  }, 10_000);
});
