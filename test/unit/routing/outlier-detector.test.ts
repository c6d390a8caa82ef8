import { describe, expect, it, vi } from "vitest";
import { OutlierDetector } from "../../../src/routing/outlier-detector.ts";
import { Quarantine } from "../../../src/routing/quarantine.ts";
import type { Candidate } from "../../../src/routing/route-plan.ts";
import { type Clusters, createPlanner } from "./fixtures.ts";

const REQUESTER = { tenant: "a", canProbe: true };

function createDetector(clusters: Clusters) {
  const detector = new OutlierDetector();
  const { priorityGroups } = createPlanner(clusters)();
  const [first, second] = priorityGroups.flat() as [Candidate, Candidate];
  const startRequest = (now = 0, tenant = "a", canProbe = true) => {
    const candidate = detector.pickCluster(priorityGroups, [], { tenant, canProbe }, now) as Candidate;
    return { id: candidate.id, attempt: detector.getClusterHealth(candidate).beginAttempt({ tenant, canProbe }, now) };
  };
  const recordFailures = (candidate: Candidate, failureCount: number, now = 0, tenant = "a") => {
    for (let index = 0; index < failureCount; index++) detector.getClusterHealth(candidate).recordFailure(tenant, now);
  };
  return { detector, priorityGroups, first, second, startRequest, recordFailures };
}

describe("load", () => {
  it("of one conversation spills over above 1.25 times the cluster's share plus 16, and only within the region", () => {
    const { first, startRequest } = createDetector({ a: {}, b: {}, far: { region: "us" } });
    const ids = Array.from({ length: 400 }, () => startRequest().id);
    expect(ids.findIndex((id) => id !== first.id)).toBe(43);
    expect(ids.filter((id) => id === first.id)).toHaveLength(1.25 * 200 + 16);
    expect(ids).not.toContain("far");
  });

  it("of one tenant moves only that tenant's requests", () => {
    const { first, second, startRequest } = createDetector({ a: {}, b: {} });
    for (let index = 0; index < 400; index++) startRequest(0, "heavy");
    const ids = Array.from({ length: 10 }, (_, index) => startRequest(0, `light-${index}`).id);
    expect(new Set(ids)).toEqual(new Set([first.id]));
    expect(startRequest(0, "heavy").id).toBe(second.id);
  });

  it.each([2, 400])("of %i tenants together is still bounded", (tenantCount) => {
    const { first, startRequest } = createDetector({ a: {}, b: {} });
    const ids = Array.from({ length: 400 }, (_, index) => startRequest(0, `tenant-${index % tenantCount}`).id);
    expect(ids.filter((id) => id === first.id).length).toBeLessThanOrEqual(1.25 * 200 + 2 * 16);
  });

  it("is distributed by weight", () => {
    const { startRequest } = createDetector({ a: { weight: 1 }, b: { weight: 3 } });
    const ids = Array.from({ length: 1000 }, () => startRequest().id);
    expect(ids.filter((id) => id === "a").length).toBeLessThanOrEqual(Math.ceil(1.25 * 250 + 16));
    expect(ids.filter((id) => id === "b").length).toBeLessThanOrEqual(Math.ceil(1.25 * 750 + 16));
  });

  it.each(["end", "are terminated silently"])("decreases when requests %s", (outcome) => {
    const { first, second, startRequest } = createDetector({ a: {}, b: {} });
    const inFlight = Array.from({ length: 44 }, () => startRequest());
    expect(inFlight.at(-1)?.id).toBe(second.id);
    if (outcome === "end") for (const { attempt } of inFlight) attempt.cluster.endAttempt(attempt);
    const laterIds = Array.from({ length: 43 }, () => startRequest(outcome === "end" ? 0 : 600_000).id);
    expect(new Set(laterIds)).toEqual(new Set([first.id]));
  });
});

describe("a failing cluster", () => {
  const clusters = { near: {}, far: { region: "us" } };

  it("is ejected after three consecutive failures", () => {
    const { detector, first, startRequest, recordFailures } = createDetector(clusters);
    recordFailures(first, 2);
    detector.getClusterHealth(first).recordSuccess("a");
    recordFailures(first, 2);
    expect(startRequest().id).toBe("near");
    recordFailures(first, 1);
    expect(startRequest().id).toBe("far");
  });

  it.each(["fail", "hang"])("gets single probes, 5 s apart at first and 30 s at most, while they %s", (outcome) => {
    const { first, startRequest, recordFailures } = createDetector(clusters);
    recordFailures(first, 50);
    const probes: number[] = [];
    for (let now = 0; now < 100_000; now += 250) {
      if (startRequest(now).id === "far") continue;
      probes.push(now / 1000);
      if (outcome === "fail") recordFailures(first, 1, now);
    }
    expect(probes).toEqual([5, 15, 35, 65, 95]);
  });

  it("is restored at its first frame, and ejected again if that response fails", () => {
    const { first, startRequest, recordFailures } = createDetector(clusters);
    recordFailures(first, 3);
    startRequest(5000).attempt.cluster.recordResponse("a");
    expect(startRequest(5001).id).toBe("near");
    recordFailures(first, 1, 5002);
    expect(startRequest(5003).id).toBe("far");
  });

  it("is ejected for other tenants only once three tenants have failed with no success in between", () => {
    const { detector, first, startRequest, recordFailures } = createDetector(clusters);
    recordFailures(first, 50, 0, "a");
    recordFailures(first, 1, 0, "b");
    expect(["a", "b", "new"].map((tenant) => startRequest(0, tenant).id)).toEqual(["far", "near", "near"]);
    detector.getClusterHealth(first).recordSuccess("new");
    recordFailures(first, 1, 0, "c");
    recordFailures(first, 1, 0, "d");
    expect(["a", "new"].map((tenant) => startRequest(0, tenant).id)).toEqual(["far", "near"]);
    recordFailures(first, 1, 0, "e");
    expect(startRequest(0, "new").id).toBe("far");
  });

  it("that is ejected for all tenants gets one shared probe, and is not ejected again by one tenant", () => {
    const { detector, first, startRequest, recordFailures } = createDetector(clusters);
    for (const tenant of ["a", "b", "c"]) recordFailures(first, 1, 0, tenant);
    expect(["b", "b", "c", "d"].map((tenant) => startRequest(5000, tenant).id)).toEqual(["near", "far", "far", "far"]);
    detector.getClusterHealth(first).recordResponse("b");
    recordFailures(first, 10, 5001, "a");
    expect(startRequest(5002, "d").id).toBe("near");
  });

  it("is not kept ejected by a tenant that takes each probe and fails", () => {
    const { first, startRequest, recordFailures } = createDetector(clusters);
    for (const tenant of ["a", "b", "c"]) recordFailures(first, 1, 0, tenant);
    const probes: string[] = [];
    for (let now = 0; now < 20_000; now += 250) {
      for (const tenant of ["a", "a", "b"])
        if (startRequest(now, tenant).id === "near") probes.push(`${tenant} ${now}`);
    }
    expect(probes).toEqual(["a 5000", "a 15000", "b 15000"]);
  });

  it("reserves its probe for a request that can probe", () => {
    const { detector, first, startRequest, recordFailures } = createDetector(clusters);
    recordFailures(first, 3);
    expect(startRequest(5000, "a", false).id).toBe("far");
    // The cluster is picked although it is ejected.
    detector.getClusterHealth(first).beginAttempt({ tenant: "a", canProbe: false }, 5000);
    expect(startRequest(5001).id).toBe("near");
  });

  it("has its health reset when its URL changes", () => {
    const { detector, first, recordFailures } = createDetector(clusters);
    recordFailures(first, 3);
    const { priorityGroups } = createPlanner({ ...clusters, near: { url: "https://new.example" } })();
    expect(detector.pickCluster(priorityGroups, [], REQUESTER, 0)?.id).toBe("near");
  });

  it("is picked round-robin when all clusters are ejected", () => {
    const { detector, priorityGroups, first, second, recordFailures } = createDetector(clusters);
    for (const candidate of [first, second]) recordFailures(candidate, 3);
    expect(detector.pickCluster(priorityGroups, [], REQUESTER, 1)).toBeUndefined();
    const pickedIds = [1, 2, 3].map((now) => {
      const candidate = detector.pickEjectedCluster(priorityGroups, []) as Candidate;
      detector.getClusterHealth(candidate).beginAttempt(REQUESTER, now);
      return candidate.id;
    });
    expect(pickedIds).toEqual(["near", "far", "near"]);
  });
});

describe("the quarantine", () => {
  const createFingerprint = (size: number, digest: string, tenant = "a") => ({
    tenant,
    size,
    computeDigest: vi.fn(() => digest),
  });

  it("blocks the same prompt for three minutes, and hashes no prompt of another size", () => {
    const quarantine = new Quarantine();
    quarantine.add(createFingerprint(7, "poison"), 0);
    const other = createFingerprint(8, "other");
    const results = [createFingerprint(7, "poison"), createFingerprint(7, "same-size"), other].map((fingerprint) =>
      quarantine.isQuarantined(fingerprint, 179_999),
    );
    expect(results).toEqual([true, false, false]);
    expect(other.computeDigest).not.toHaveBeenCalled();
    quarantine.add(other, 100_000);
    expect(quarantine.isQuarantined(createFingerprint(7, "poison"), 180_000)).toBe(false);
  });

  it("isolates each tenant's entries", () => {
    const quarantine = new Quarantine();
    quarantine.add(createFingerprint(7, "poison"), 0);
    for (let size = 0; size < 5000; size++) quarantine.add(createFingerprint(size, "common", "b"), 0);
    const sameAsOtherTenant = createFingerprint(4999, "common");
    expect(
      [createFingerprint(7, "poison"), sameAsOtherTenant].map((fingerprint) =>
        quarantine.isQuarantined(fingerprint, 1),
      ),
    ).toEqual([true, false]);
    expect(sameAsOtherTenant.computeDigest).not.toHaveBeenCalled();
  });

  it("evicts its oldest entries at capacity", () => {
    const quarantine = new Quarantine();
    const createIndexedFingerprint = (index: number) => ({
      tenant: "a",
      size: index,
      computeDigest: () => `d${index}`,
    });
    for (let index = 0; index < 5000; index++) quarantine.add(createIndexedFingerprint(index), 0);
    expect([0, 4900].map((index) => quarantine.isQuarantined(createIndexedFingerprint(index), 1))).toEqual([
      false,
      true,
    ]);
  });
});
