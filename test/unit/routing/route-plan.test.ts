import { describe, expect, it, vi } from "vitest";
import { configSchema, tenantPolicySchema } from "../../../src/config/schema.ts";
import { findModel, listAccessibleModels } from "../../../src/routing/model-access.ts";
import { assignVersion } from "../../../src/routing/version-assignment.ts";
import { type Clusters, createPlanner, generateAffinityKeys } from "./fixtures.ts";

describe("a model's name", () => {
  const version = { family: "deepseek-v4", clusters: ["c"] };
  const buildModel = (aliases: string[]) => ({ aliases, stable: "b", versions: { a: version, b: version } });
  const models = { big: buildModel(["chat"]), small: buildModel(["mini"]), constructor: buildModel([]) };
  const snapshot = { ...configSchema.parse({ clusters: {}, models }), revision: 1, drained: [], rollouts: {} };
  const parsePolicy = (policy: object = {}) => tenantPolicySchema.parse(policy);
  const findModelId = (name: string, policy?: object) => findModel(snapshot, parsePolicy(policy), name).id;
  const getVersion = (id: string, policy?: object) =>
    assignVersion(snapshot, findModel(snapshot, parsePolicy(), id), { tenant: parsePolicy(policy), affinityKey: 0 })
      .version;

  it("is its id, its alias, or a tenant's alias for either, which takes precedence", () => {
    expect([findModelId("big"), findModelId("chat"), findModelId("constructor")]).toEqual([
      "big",
      "big",
      "constructor",
    ]);
    expect(findModelId("chat", { aliases: { chat: "small" } })).toBe("small");
    expect(findModelId("fast", { aliases: { fast: "mini" } })).toBe("small");
  });

  it.each(["small", "mini", "fast", "gone", "toString", "__proto__", ""])(
    "%j is not accessible to the tenant",
    (name) => {
      const policy = { models: ["big", "gone"], aliases: { fast: "small" } };
      expect(() => findModelId(name, policy)).toThrow(expect.objectContaining({ status: 404 }));
      expect(listAccessibleModels(snapshot, parsePolicy(policy))).toEqual(["big"]);
    },
  );

  it("resolves to the pinned version, else to the stable one, and an unknown pin is an error", () => {
    expect(getVersion("big", { pin: { big: "a" } })).toBe("a");
    expect([getVersion("small", { pin: { big: "a" } }), getVersion("constructor")]).toEqual(["b", "b"]);
    expect(() => getVersion("big", { pin: { big: "valueOf" } })).toThrow(/pinned/);
  });
});

it("a route contains exactly the permitted clusters: the tenant's dedicated ones first, then in the order of its regions", () => {
  for (const key of generateAffinityKeys(500)) {
    let bits = key;
    const drawInteger = (range: number) => {
      bits = Math.floor(bits / range);
      return bits % range;
    };
    const clusterSpecs = ["a", "b", "c", "d", "e"].map((id) => ({
      id,
      region: ["eu", "us", "ap"][drawInteger(3)] as string,
      dedicated: drawInteger(3) === 0,
      isOwn: drawInteger(3) === 0,
      isDrained: drawInteger(4) === 0,
    }));
    const regions = [["eu"], ["us", "eu"], ["ap", "eu", "ap"]][drawInteger(3)] as string[];
    const { clusterIds, priorityGroups } = createPlanner(
      Object.fromEntries(clusterSpecs.map(({ id, region, dedicated }) => [id, { region, dedicated }])),
      {
        tenant: {
          regions,
          dedicatedClusters: clusterSpecs.filter((cluster) => cluster.isOwn).map((cluster) => cluster.id),
        },
        drained: clusterSpecs.filter((cluster) => cluster.isDrained).map((cluster) => cluster.id),
      },
    )(key);

    const permitted = clusterSpecs.filter(
      (cluster) => regions.includes(cluster.region) && !cluster.isDrained && (cluster.isOwn || !cluster.dedicated),
    );
    expect(clusterIds.toSorted()).toEqual(permitted.map((cluster) => cluster.id));
    expect(priorityGroups.flat().map((cluster) => cluster.id)).toEqual(clusterIds);
    const rankById = new Map(
      permitted.map((cluster) => [cluster.id, (cluster.isOwn ? 0 : 5) + regions.indexOf(cluster.region)]),
    );
    const ranks = clusterIds.map((id) => rankById.get(id));
    expect(ranks).toEqual(ranks.toSorted());
  }
});

describe("without regions of its own, a tenant gets", () => {
  const buildClusters = (...regions: string[]): Clusters =>
    Object.fromEntries(regions.map((region) => [region, { region }]));
  const clusters = buildClusters("user-lab", "us-east-1", "US_West", "europe-west4", "ap-northeast-1");
  const createLocator = (latitude: number, longitude: number) => () => ({ latitude, longitude });

  it.each([
    ["Paris", createLocator(49, 2), ["europe-west4", "us-east-1"]],
    ["Boston", createLocator(42, -71), ["us-east-1", "US_West"]],
    ["Honolulu", createLocator(21, -158), ["US_West", "ap-northeast-1"]],
  ])("the region nearest to %s first, and an unknown one last", (_, getLocation, nearest) => {
    const { clusterIds } = createPlanner(clusters, { getLocation })();
    expect(clusterIds.slice(0, 2)).toEqual(nearest);
    expect(clusterIds.at(-1)).toBe("user-lab");
  });

  it("regions ordered by the coordinates in the config", () => {
    const regions = { "user-lab": { latitude: 49, longitude: 3 }, "europe-west4": { latitude: -49, longitude: 170 } };
    const { clusterIds } = createPlanner(clusters, { regions, getLocation: createLocator(49, 2) })();
    expect([clusterIds[0], clusterIds.at(-1)]).toEqual(["user-lab", "europe-west4"]);
  });

  it("the version's order if its location is unknown; the location is read only if needed", () => {
    const getLocation = vi.fn(() => undefined);
    createPlanner({ a: {}, b: {} }, { getLocation })();
    createPlanner(clusters, { getLocation, tenant: { regions: ["US_West", "us-east-1"] } })();
    expect(getLocation).not.toHaveBeenCalled();
    expect(createPlanner(clusters, { getLocation })().clusterIds).toEqual(Object.keys(clusters));
  });
});

describe("within a region", () => {
  const clusters = { "eu-1": {}, "eu-2": { weight: 2 }, "eu-3": { weight: 5 } };
  const affinityKeys = generateAffinityKeys(16_000);
  const before = affinityKeys.map(createPlanner(clusters)).map((route) => route.clusterIds);

  it("conversations are distributed by weight", () => {
    const getFraction = (id: string) => before.filter(([first]) => first === id).length / before.length;
    expect(Object.keys(clusters).map(getFraction)).toEqual(
      [1 / 8, 2 / 8, 5 / 8].map((fraction) => expect.closeTo(fraction, 1.6)),
    );
  });

  it("a drained cluster moves only its own conversations", () => {
    const after = affinityKeys.map(createPlanner(clusters, { drained: ["eu-2"] })).map((route) => route.clusterIds);
    expect(after).toEqual(before.map((ids) => ids.filter((id) => id !== "eu-2")));
  });
});
