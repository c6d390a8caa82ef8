import { afterAll, expect, test } from "vitest";
import { buildSchedulerError, type MockResponse, startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey, getKeyId } from "../../../src/tenants/keys.ts";
import { Client } from "../../support/client.ts";
import { useGateway } from "../../support/stack.ts";

const family = "deepseek-v4";
const [healthy, broken] = await Promise.all([startSimulator({ family }), startSimulator({ family })]);
afterAll(() => Promise.all([healthy.close(), broken.close()]));
broken.script = () => ({ status: 500 });

const SPECIAL_CHARACTERS = 'a "b"\\c\nd';
const { key, hash } = createKey();
/** Each test has a model of its own, and so its own series. */
const buildModel = (...clusters: string[]) => ({
  price: { input: 1, cachedInput: 0.5, output: 2 },
  stable: "v1",
  versions: { v1: { family, clusters } },
});
const gateway = await useGateway({
  clusters: { healthy: { url: healthy.url, region: "us" }, broken: { url: broken.url, region: "eu" } },
  models: {
    ...Object.fromEntries(
      ["plain", "counted", "timed", "malformed", "truncated", "kept"].map((id) => [id, buildModel("healthy")]),
    ),
    failover: buildModel("broken", "healthy"),
    escaped: { stable: SPECIAL_CHARACTERS, versions: { [SPECIAL_CHARACTERS]: { family, clusters: ["healthy"] } } },
  },
  tenants: { acme: { keyHashes: [hash], regions: ["eu", "us"] } },
});

async function sendRequest(body: object, script: MockResponse = { output: "Fine." }, headers = {}, apiKey = key) {
  healthy.script = () => script;
  const response = await new Client(gateway.url, apiKey).post(body, { headers });
  await response.text();
  const id = response.headers.get("x-request-id") as string;
  const findLines = () => gateway.log.filter((line) => line.includes(id));
  await expect.poll(findLines).toHaveLength(1);
  return { response, line: JSON.parse(findLines()[0]) };
}

const scrapeMetrics = async () => (await gateway.admin("GET", "/admin/metrics")).text();

/** One model's samples on one cluster, by name and remaining label. */
async function getSamples(model: string, cluster = "healthy") {
  const pattern = new RegExp(
    `^sluice_(\\w+)\\{model="${model}",version="v1",cluster="${cluster}",?(.*)\\} (.+)$`,
    "gm",
  );
  const samples = [...(await scrapeMetrics()).matchAll(pattern)];
  return Object.fromEntries(samples.map(([, name, label, value]) => [`${name} ${label}`.trim(), Number(value)]));
}

test.each([false, true])("a request has one log line (stream: %s)", async (stream) => {
  const { line } = await sendRequest({ model: "plain", stream }, { output: "Fine.", cachedTokens: 2 });
  const { promptTokens, sent } = healthy.lastCall;
  expect(line).toMatchObject({
    event: "request",
    status: 200,
    tenant: "acme",
    keyId: getKeyId(hash),
    model: "plain",
    version: "v1",
    cluster: "healthy",
    stream,
    promptTokens,
    cachedTokens: 2,
    completionTokens: sent,
    nanoUsd: 1000 * (promptTokens - 2) + 500 * 2 + 2000 * sent,
  });
  expect(line).not.toHaveProperty("error");
});

test("rejected requests are logged and counted", async () => {
  expect((await sendRequest({ model: "plain" }, {}, {}, "sk-wrong")).line).toMatchObject({
    status: 401,
    error: "unauthorized",
  });
  expect(await scrapeMetrics()).toContain(
    'sluice_errors_total{model="",version="",cluster="",kind="unauthorized"} 1\n',
  );
});

test("nothing that a client or a model wrote reaches the log or the metrics", async () => {
  const messages = [{ role: "user", content: "secret question" }];
  await sendRequest(
    { model: "plain", messages, user: "secret-user" },
    { output: "secret answer" },
    { "x-session-id": "secret" },
  );
  await sendRequest({ model: "plain", messages }, buildSchedulerError("cannot compile secret"));
  await sendRequest({ model: "plain", messages }, { status: 500, body: { error: "secret" } });
  await sendRequest({ model: "secret-model", messages }, {}, { traceparent: "secret" });
  await sendRequest({ model: "plain", reasoning_effort: "secret" });
  await sendRequest({ model: "plain" }, {}, {}, "sk-secret");
  await sendRequest({ model: "plain" });
  const metrics = await scrapeMetrics();
  for (const text of ["secret", key, hash]) expect(gateway.log.join("\n") + metrics).not.toContain(text);
  expect(metrics).not.toContain("acme");
});

test("counters add up requests, tokens and cost", async () => {
  for (let index = 0; index < 3; index++) await sendRequest({ model: "counted" }, { output: "Fine.", cachedTokens: 2 });
  const { promptTokens, sent } = healthy.lastCall;
  expect(await getSamples("counted")).toMatchObject({
    'requests_total status="200"': 3,
    prompt_tokens_total: 3 * promptTokens,
    cached_tokens_total: 6,
    completion_tokens_total: 3 * sent,
    cost_usd_total: (3 * (promptTokens - 1 + 2 * sent)) / 1e6,
  });
});

test("histograms and server-timing reflect the cluster's latency", async () => {
  const script = { output: Array(6).fill(" word"), firstTokenMs: 300, tokenMs: 100 };
  const { response, line } = await sendRequest({ model: "timed", stream: true }, script);
  const timing = /^admit;dur=\d+, first-token;dur=(\d+), total;dur=\d+$/.exec(
    response.headers.get("server-timing") ?? "",
  );
  expect(Number(timing?.[1])).toBeGreaterThan(250);
  expect(await getSamples("timed")).toMatchObject({
    'time_to_first_token_seconds_bucket le="0.25"': 0,
    'time_to_first_token_seconds_bucket le="60"': 1,
    'time_to_first_token_seconds_bucket le="+Inf"': 1,
    time_to_first_token_seconds_sum: line.firstTokenMs / 1000,
    time_to_first_token_seconds_count: 1,
    tokens_per_second_sum: 6000 / (line.totalMs - line.firstTokenMs),
    tokens_per_second_count: 1,
  });
});

test("an error is counted for the cluster that failed, and the request for the cluster that served it", async () => {
  const { line } = await sendRequest({ model: "failover" });
  expect(line).toMatchObject({ cluster: "healthy", clusterFaults: [{ cluster: "broken", cause: "status 500" }] });
  expect(await getSamples("failover", "broken")).toEqual({ 'cluster_faults_total kind="failed"': 1 });
  expect(await getSamples("failover")).toMatchObject({ 'requests_total status="200"': 1 });
});

test("a stream that breaks is an error under status 200", async () => {
  await sendRequest({ model: "truncated", stream: true }, { output: "Half a response", end: "eof" });
  expect(await getSamples("truncated")).toMatchObject({
    'requests_total status="200"': 1,
    'errors_total kind="broken-stream"': 1,
  });
});

test("output errors are counted by kind", async () => {
  const { line } = await sendRequest({ model: "malformed" }, { output: "Done.</think>" });
  expect(line.flaws).toEqual(["stray-markup"]);
  expect(await getSamples("malformed")).toMatchObject({ 'output_flaws_total kind="stray-markup"': 1 });
});

test("a name from the config is escaped in a label", async () => {
  await sendRequest({ model: "escaped" });
  expect(await scrapeMetrics()).toContain(
    String.raw`{model="escaped",version="a \"b\"\\c\nd",cluster="healthy",status="200"} 1`,
  );
});

const TRACE_FIELDS = `${"4b".repeat(16)}-${"7a".repeat(8)}-01`;
test.each([
  [`00-${TRACE_FIELDS}`, `00-${TRACE_FIELDS}`],
  [`01-${TRACE_FIELDS}-more`, `00-${TRACE_FIELDS}`],
  [`00-${TRACE_FIELDS}-more`, undefined],
  [`ff-${TRACE_FIELDS}`, undefined],
  [`00-${TRACE_FIELDS.toUpperCase()}`, undefined],
  [`00-${"0".repeat(32)}-${"7a".repeat(8)}-01`, undefined],
  [`00-${"4b".repeat(16)}-${"0".repeat(16)}-01`, undefined],
])("traceparent %s is forwarded and logged as %s", async (traceparent, expected) => {
  const { line } = await sendRequest({ model: "plain" }, undefined, { traceparent });
  expect(healthy.lastCall.headers.traceparent).toBe(expected);
  expect(line.traceparent).toBe(expected);
});

test("metrics need the admin key", async () => {
  const response = await fetch(`${gateway.url}/admin/metrics`, { headers: { authorization: `Bearer ${key}` } });
  expect(response.status).toBe(401);
});

test("a graceful shutdown loses neither log lines nor metrics", async () => {
  await new Client(gateway.url, key).complete({ model: "kept" });
  await gateway.restart();
  expect(gateway.log.filter((line) => line.includes('"model":"kept"'))).toHaveLength(1);
  expect(await getSamples("kept")).toMatchObject({ 'requests_total status="200"': 1 });
});
