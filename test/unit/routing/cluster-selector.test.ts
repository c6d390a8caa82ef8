import { expect, it } from "vitest";
import { ClusterSelector } from "../../../src/gateway/generation/cluster-selector.ts";
import type { Candidate } from "../../../src/routing/route-plan.ts";
import { resolveCluster } from "../../../src/sglang/cluster.ts";
import { EncodedPrompt } from "../../../src/sglang/encoded-prompt.ts";
import { UpstreamError, type UpstreamErrorKind } from "../../../src/sglang/upstream-error.ts";
import { createAttempt } from "../../../src/telemetry/request-record.ts";
import { type Clusters, createPlanner } from "./fixtures.ts";

/** These states cannot be set up over HTTP. For example, a config that refers to a missing secret is rejected. */
function createSelector(clusters: Clusters, drained: string[] = []) {
  const route = createPlanner(clusters, { drained })();
  const getClusterConfig = (id: string) =>
    (route.priorityGroups.flat().find((candidate) => candidate.id === id) as Candidate).config;
  const config = { getCluster: (id: string) => resolveCluster(id, getClusterConfig(id), { MALFORMED: "hunter\n2" }) };
  const context = { config, modelId: "model", tenant: { id: "acme" } };
  const attempt = createAttempt("a");
  return { attempt, selector: new ClusterSelector(context, { route, prompt: new EncodedPrompt(["Hi"], []) }, attempt) };
}

it.each(["MISSING", "MALFORMED"])("a %s secret fails only its own cluster, and is not logged", (apiKeyEnv) => {
  const { selector, attempt } = createSelector({ [apiKeyEnv]: { apiKeyEnv }, fallback: { region: "us" } });
  expect(selector.selectCluster()?.id).toBe("fallback");
  expect(attempt.upstreamErrors).toEqual([
    { cluster: apiKeyEnv, kind: "failed", cause: expect.stringMatching(/secret/) },
  ]);
  expect(JSON.stringify(attempt)).not.toContain("hunter");
});

it("responds with 503 if no cluster is permitted", () => {
  const { selector } = createSelector({ only: {} }, ["only"]);
  expect(selector.selectCluster()).toBeUndefined();
  expect(selector.createNoClusterError()).toMatchObject({ status: 503, details: { retryAfterSeconds: 5 } });
});

it.each<[UpstreamErrorKind, UpstreamErrorKind, number]>([
  ["unfit", "unfit", 400],
  ["unfit", "busy", 429],
  ["unfit", "other-checkpoint", 503],
  ["other-checkpoint", "busy", 429],
  ["busy", "failed", 503],
])("the upstream errors %s and %s result in status %i", (first, second, status) => {
  const { selector } = createSelector({ [`${first}-${second}-1`]: {}, [`${first}-${second}-2`]: {} });
  for (const kind of [first, second]) {
    selector.selectCluster();
    selector.recordResult(new UpstreamError(kind, "images"));
  }
  expect(selector.selectCluster()).toBeUndefined();
  expect(selector.createNoClusterError().status).toBe(status);
});
