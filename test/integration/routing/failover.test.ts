import { afterAll, describe, expect, it } from "vitest";
import type { ConfigInput } from "../../../src/config/schema.ts";
import {
  buildSchedulerError,
  type MockResponse,
  QUEUE_FULL,
  type Simulator,
  startSimulator,
} from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { buildUserMessage } from "../../support/chat/harness.ts";
import { Client } from "../../support/client.ts";
import { readStatus } from "../../support/read-status.ts";
import { useGateway } from "../../support/stack.ts";
import { getLastPost, startRecordingProxy } from "../../support/transports/recording-proxy.ts";
import { advanceClock } from "../../support/worker/clock.ts";

const family = "deepseek-v4";
const [eu, us, ap] = (await Promise.all(
  [[], [], ["/server_info", "/model_info"]].map((missingRoutes) => startSimulator({ family, missingRoutes })),
)) as [Simulator, Simulator, Simulator];
const regions = { eu, us, ap };
const prioritized = await startRecordingProxy(
  { "/server_info": () => Response.json({ incremental_streaming_output: false, enable_priority_scheduling: true }) },
  eu.url,
);

type Version = Partial<ConfigInput["models"][string]["versions"][string]>;
const config = { clusters: {}, models: {}, tenants: {} } as Required<ConfigInput>;

/** A model on clusters of its own, named `MODEL-REGION`, so that each test starts with their health unknown. */
function addModel(model: string, overrides: { eu?: object; us?: object; ap?: object; version?: Version } = {}) {
  const clusters = (["eu", "us", "ap"] as const).map((region) => {
    config.clusters[`${model}-${region}`] = { url: regions[region].url, region, ...overrides[region] };
    return `${model}-${region}`;
  });
  config.models[model] = { stable: "a", versions: { a: { family, clusters, ...overrides.version } } };
}

for (const model of ["plain", "failing", "allFailing", "full", "rejected", "poison", "errors", "reset"])
  addModel(model);
const shortFirstTokenTimeout = { timeouts: { firstTokenSeconds: 0.3, stallSeconds: 60 } };
addModel("slowStart", { eu: shortFirstTokenTimeout });
addModel("noHeaders", { eu: shortFirstTokenTimeout });
addModel("stalling", { eu: { timeouts: { stallSeconds: 0.3 } } });
addModel("slowModel", { eu: { timeouts: { stallSeconds: 1 } } });
addModel("priority", { eu: { url: prioritized.url } });
addModel("rightWeights", { version: { modelPath: `simulated/${family}/`, weightVersion: "default" } });
addModel("wrongWeights", { version: { weightVersion: "2" } });
const otherModel = await startSimulator({ family: "deepseek-v3.2" });
addModel("wrongPath", { eu: { url: otherModel.url }, version: { modelPath: `simulated/${family}` } });
addModel("pooled", { us: { region: "eu" } });
addModel("dedicated", { ap: { dedicated: true } });

const policies = {
  user: {},
  other: {},
  european: { regions: ["eu"], models: ["plain", "pooled"] },
  vip: { priority: 7, dedicatedClusters: ["dedicated-ap"] },
};
const keys = Object.entries(policies).map(([id, policy]) => {
  const { key, hash } = createKey();
  config.tenants[id] = { ...policy, keyHashes: [hash] };
  return key;
});
const { url, log } = await useGateway(config);
const [user, other, european, vip] = keys.map((key) => new Client(url, key)) as [Client, Client, Client, Client];
afterAll(() => Promise.all([eu, us, ap, otherModel, prioritized].map((server) => server.close())));

/** A cluster without a script responds with its region. Returns a list that records the region of each call. */
function mockClusters(scripts: Partial<Record<keyof typeof regions, MockResponse>> = {}) {
  const calledRegions: string[] = [];
  for (const region of ["eu", "us", "ap"] as const) {
    regions[region].script = () => {
      calledRegions.push(region);
      return scripts[region] ?? { output: region };
    };
  }
  return calledRegions;
}

const inEveryRegion = (script: MockResponse) => ({ eu: script, us: script, ap: script });
const getServingRegion = async (client: Client, model: string, fields = {}) =>
  (await client.chat({ model, ...fields })).content;

async function getStatuses(count: number, model: string, client = user) {
  const statuses: number[] = [];
  while (statuses.length < count) statuses.push(await readStatus(client.post({ model })));
  return statuses;
}

describe("a failing cluster", () => {
  it("is ejected after three failures, and restored by a probe", async () => {
    const calledRegions = mockClusters({ eu: { status: 500 } });
    expect(await getStatuses(5, "failing")).toEqual(Array(5).fill(200));
    expect(calledRegions.join(" ")).toBe("eu us eu us eu us us us");
    mockClusters();
    await advanceClock([url], 5000);
    expect(await getServingRegion(user, "failing"), "the probe").toBe("eu");
    expect(await getServingRegion(user, "failing")).toBe("eu");
  });

  it("is still tried when all are failing, one for each request", async () => {
    mockClusters(inEveryRegion({ status: 500 }));
    await getStatuses(3, "allFailing");
    const calledRegions = mockClusters({ eu: { status: 500 }, us: { status: 500 } });
    expect(await getStatuses(4, "allFailing")).toEqual([503, 503, 200, 200]);
    expect(calledRegions).toEqual(["eu", "us", "ap", "ap"]);
  });

  it.each([
    ["full", QUEUE_FULL, 429],
    ["rejected", buildSchedulerError("Bad regex: confidential"), 400],
  ])("is not ejected for a full queue or a rejected request: %s", async (model, script, status) => {
    mockClusters(inEveryRegion(script));
    expect(await getStatuses(5, model)).toEqual(Array(5).fill(status));
    mockClusters({ eu: script });
    await getStatuses(5, model);
    mockClusters();
    expect(await getServingRegion(user, model)).toBe("eu");
    expect(log.join()).not.toContain("confidential");
  });

  it("sends no text out of the tenant's regions", async () => {
    const calledRegions = mockClusters({ eu: { status: 500 } });
    expect(await getStatuses(1, "plain", european)).toEqual([503]);
    expect(calledRegions).toEqual(["eu"]);
  });
});

describe("a request", () => {
  it("on which two clusters failed mid-stream reaches no third, and is then quarantined for its tenant", async () => {
    const calledRegions = mockClusters({ eu: { end: "reset" }, us: { end: "eof" } });
    for (const stream of [false, true]) {
      const response = await user.post({ model: "poison", stream, ...buildUserMessage("Boom") });
      expect([response.status, response.headers.get("x-should-retry")]).toEqual([503, "false"]);
    }
    expect(calledRegions).toEqual(["eu", "us"]);
    mockClusters();
    expect(await getServingRegion(user, "poison", buildUserMessage("Harmless"))).toBe("eu");
    expect(await getServingRegion(other, "poison", buildUserMessage("Boom"))).toBe("eu");
  });

  it.each<MockResponse>([{ status: 500 }, { status: 200, body: "Sign in" }])(
    "fails over to a third cluster after %j",
    async (script) => {
      mockClusters({ eu: script, us: script });
      expect(await getServingRegion(user, "errors")).toBe("ap");
    },
  );

  it.each<[string, MockResponse]>([
    ["slowStart", { end: "stall" }],
    ["stalling", { output: Array(70).fill("a"), end: "stall" }],
    ["reset", { output: Array(70).fill("a"), end: "reset" }],
  ])("fails over, and closes the upstream connection: %s", async (model, script) => {
    mockClusters({ eu: script });
    expect(await getServingRegion(user, model)).toBe("us");
    await eu.lastCall.closed;
  });

  it("closes the fetches that timed out waiting for headers, while it continues elsewhere", async () => {
    mockClusters();
    const closed: Promise<unknown>[] = [];
    eu.script = (call) => {
      closed.push(call.closed);
      return new Promise(() => {});
    };
    us.script = async () => {
      await Promise.all(closed);
      return { output: "us" };
    };
    const response = await user.post({ model: "noHeaders", n: 6 });
    expect((await response.json()).choices).toMatchObject(Array(6).fill({ message: { content: "us" } }));
    expect(closed.length).toBeGreaterThan(0);
  }, 10_000);

  it("that is unstreamed requests a stream interval within the stall timeout", async () => {
    mockClusters();
    await getServingRegion(user, "slowModel");
    expect(eu.lastCall.sampling.stream_interval).toBe(3);
  });

  it("has affinity to the cluster of its prompt_cache_key", async () => {
    mockClusters();
    const getRegions = (fields: (index: number) => object) =>
      Promise.all(Array.from({ length: 16 }, (_, index) => getServingRegion(european, "pooled", fields(index))));
    expect(
      new Set(await getRegions((index) => ({ prompt_cache_key: "k", ...buildUserMessage(`Q${index}`) }))).size,
    ).toBe(1);
    expect(new Set(await getRegions((index) => ({ prompt_cache_key: `k${index}` }))).size).toBe(2);
  });

  it("goes first to its tenant's dedicated cluster, and never to another's", async () => {
    mockClusters({ eu: QUEUE_FULL, us: QUEUE_FULL });
    expect(await getStatuses(1, "dedicated")).toEqual([429]);
    mockClusters();
    expect(await getServingRegion(vip, "dedicated")).toBe("ap");
  });

  it("has its priority only where the cluster schedules by it", async () => {
    mockClusters();
    await getServingRegion(vip, "plain");
    expect(eu.lastCall.body).not.toHaveProperty("priority");
    await getServingRegion(vip, "priority");
    expect(getLastPost(prioritized).body.priority).toBe(7);
    await getServingRegion(user, "priority", { priority: 99 });
    expect(getLastPost(prioritized).body).not.toHaveProperty("priority");
  });

  it("forwards its traceparent, which no later request inherits", async () => {
    mockClusters();
    const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    await (await user.post({ model: "plain" }, { headers: { traceparent } })).text();
    expect(eu.lastCall.headers.traceparent).toBe(traceparent);
    await getServingRegion(user, "plain");
    expect(eu.lastCall.headers).not.toHaveProperty("traceparent");
  });
});

it("a cluster with another checkpoint is skipped, also if it serves only /get_model_info", async () => {
  const calledRegions = mockClusters();
  expect(await getStatuses(1, "wrongWeights")).toEqual([503]);
  expect(calledRegions).toEqual([]);
  expect(await getServingRegion(user, "rightWeights")).toBe("eu");
  expect(await getServingRegion(user, "wrongPath")).toBe("us");
  expect(otherModel.calls).toEqual([]);
});
