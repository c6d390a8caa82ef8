import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { createAnalyzerState } from "../../../src/rollouts/analyzer-state.ts";
import { CanaryAnalyzer } from "../../../src/rollouts/canary-analyzer.ts";
import { bufferSamples, type SampleBuffer } from "../../../src/rollouts/client/sample-buffer.ts";
import type { Arm, Sample } from "../../../src/rollouts/sample.ts";
import { migrateAnalyzerState } from "../../../src/rollouts/state-migration.ts";
import { createSeededRandom } from "../../support/isolates/faults.ts";
import { TIMING } from "./fixtures.ts";

/** Returns undefined for a conversation that is never reported. */
type Behavior = (arm: Arm) => Partial<Sample> | undefined;

const HOUR_MS = 3_600_000;
const REGRESSIONS = {
  errors: { outputErrors: ["error"] },
  "output errors": { outputErrors: ["empty-answer"] },
  "time to first token": { timing: { ...TIMING, firstTokenMs: 4000 } },
  "decode time": { timing: { ...TIMING, decodeMs: 20_000 } },
};
const healthy: Behavior = () => ({});
const applyToArm = (target: Arm, fields: Partial<Sample>) => (arm: Arm) => (arm === target ? fields : {});
const broken = applyToArm("canary", REGRESSIONS.errors);
let nextConversation = 1000;

/** In each round, each tenant has one conversation in each arm. Within an arm, tenants are in random order. */
function buildSamples(roundCount: number, behaviors: Record<string, Behavior>): Sample[] {
  const random = createSeededRandom(1);
  const buildArm = (arm: Arm) =>
    Object.entries(behaviors)
      .sort(() => random() - 0.5)
      .flatMap(([tenant, behavior]) => {
        const fields = behavior(arm);
        return fields
          ? [{ conversation: nextConversation++, tenant, arm, outputErrors: [], timing: TIMING, ...fields }]
          : [];
      });
  return Array.from({ length: roundCount }, () => [...buildArm("stable"), ...buildArm("canary")]).flat();
}

function buildTenants(count: number, behavior: Behavior) {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`tenant-${index}`, behavior]));
}

function createAnalysis() {
  const state = createAnalyzerState();
  const analyzer = new CanaryAnalyzer(state, new Map());
  /** Adds a batch, and returns the finding followed by the excluded tenants. */
  const sendBatch = (
    roundCount: number,
    behaviors: Record<string, Behavior>,
    now = 0,
    activeTenants: string[] = [],
  ) => {
    analyzer.addSamples(buildSamples(roundCount, behaviors), 0.5, now, activeTenants);
    return [analyzer.getVerdict().finding, ...state.excludedTenants.map(({ tenant }) => tenant)];
  };
  return { analyzer, sendBatch };
}

describe.each(Object.entries(REGRESSIONS))("a regression in %s", (_name, fields) => {
  const regressed = applyToArm("canary", fields);

  test.each([1, 2, 20])("of one tenant beside %i others excludes it, and the others pass the step", (count) => {
    const { analyzer, sendBatch } = createAnalysis();
    expect(sendBatch(800, { ...buildTenants(count, healthy), outlier: regressed })).toEqual(["no-worse", "outlier"]);
    expect(analyzer.getSummary().canary.faulty).toBe(0);
  });

  test("of a tenant that dominates the traffic never rolls back", () => {
    const { sendBatch } = createAnalysis();
    sendBatch(1, { small: healthy });
    for (let batch = 1; batch <= 5; batch++)
      expect(sendBatch(500, { outlier: regressed }, batch * HOUR_MS)).toEqual(["undecided", "outlier"]);
  });

  test.each([1, 2, 3, 20])("of all %i tenants rolls back within 60 canary conversations", (count) => {
    expect(createAnalysis().sendBatch(60 / count, buildTenants(count, regressed))[0]).toBe("worse");
  });

  test("of a second tenant rolls back", () => {
    const { sendBatch } = createAnalysis();
    expect(sendBatch(40, { first: regressed, second: healthy, third: healthy })).toEqual(["undecided", "first"]);
    expect(sendBatch(40, { second: regressed, third: healthy })).toEqual(["worse", "first"]);
  });

  test("is not masked by a tenant that makes stable look bad", () => {
    const { sendBatch } = createAnalysis();
    const masking = applyToArm("stable", fields);
    const findings = Array.from({ length: 200 }, (_, index) => {
      sendBatch(20, { masking });
      // Too few samples per tenant for a test of its own.
      return sendBatch(1, { [`small-${index}`]: regressed })[0];
    });
    expect(findings).not.toContain("no-worse");
    expect(findings.at(-1)).toBe("worse");
  });
});

test("a tenant that makes stable look bad cannot pass the step once the other tenant is excluded", () => {
  const behaviors = { victim: broken, masking: applyToArm("stable", REGRESSIONS.errors) };
  expect(createAnalysis().sendBatch(2000, behaviors)).toEqual(["undecided", "victim"]);
});

test("an active tenant counts before its first sample", () => {
  expect(createAnalysis().sendBatch(100, { outlier: broken }, 0, ["slow", "outlier"])).toEqual([
    "undecided",
    "outlier",
  ]);
});

test("one tenant's fast stable responses are no baseline for other tenants", () => {
  const fast: Behavior = (arm) => (arm === "stable" ? { timing: { ...TIMING, firstTokenMs: 1 } } : {});
  expect(createAnalysis().sendBatch(400, { ...buildTenants(2, healthy), fast })).toEqual(["no-worse", "fast"]);
});

test("a tenant passes a step alone only once the others have been idle for an hour", () => {
  const { sendBatch } = createAnalysis();
  sendBatch(1, { small: healthy });
  expect(sendBatch(2000, { large: applyToArm("stable", REGRESSIONS.errors) }, HOUR_MS - 1)).toEqual(["undecided"]);
  expect(sendBatch(10, { large: healthy }, HOUR_MS)).toEqual(["no-worse"]);
});

test("one tenant's canary samples do not hide that the canary hangs for the others", () => {
  const reportOnlyArm = (target: Arm) => (arm: Arm) => (arm === target ? {} : undefined);
  const behaviors = { victim: reportOnlyArm("stable"), masking: reportOnlyArm("canary") };
  expect(createAnalysis().sendBatch(2000, behaviors)).toEqual(["undecided"]);
});

describe("full queues", () => {
  const busy = applyToArm("canary", { wasBusy: true });

  test("of one tenant neither hold the step nor change the other tenants' odds", () => {
    const { sendBatch } = createAnalysis();
    sendBatch(1, { ...buildTenants(2, healthy), outlier: healthy });
    for (let batch = 0; batch < 30; batch++) {
      sendBatch(200, { outlier: (arm) => (arm === "canary" ? { wasBusy: true } : undefined) });
      sendBatch(
        1,
        buildTenants(2, () => REGRESSIONS.errors),
      );
    }
    expect(sendBatch(3000, { ...buildTenants(2, healthy), outlier: busy })).toEqual(["no-worse"]);
  });

  test("of two tenants hold the step, whatever a third sends, until their samples expire", () => {
    const { sendBatch } = createAnalysis();
    expect(sendBatch(400, buildTenants(3, healthy))).toEqual(["no-worse"]);
    sendBatch(10, buildTenants(2, busy));
    expect(sendBatch(400, { "tenant-2": healthy })).toEqual(["undecided"]);
    expect(sendBatch(1, { "tenant-2": healthy }, 300_000)).toEqual(["no-worse"]);
  });
});

test("one tenant leaves capacity in a batch for the others, and the batch is bounded", () => {
  const sampleBatch = { model: "model", rolloutId: "rollout", percent: 50, samples: [] };
  const buffer: SampleBuffer = { batch: sampleBatch, sampleCounts: new Map() };
  const samples = [...buildSamples(5000, { large: healthy }), ...buildSamples(10, buildTenants(1000, healthy))];
  for (const sample of samples) bufferSamples(buffer, sample.tenant, [sample]);
  expect([buffer.sampleCounts.get("large"), buffer.sampleCounts.size]).toEqual([2500, 1001]);
  expect(sampleBatch.samples.length).toBeLessThanOrEqual(5000);
});

describe("state in format 1, as its analyzer wrote it for a broken canary with three tenants", () => {
  const loadFixture = () => {
    const stored = JSON.parse(readFileSync(new URL("analysis-format-1.json", import.meta.url), "utf8"));
    const state = migrateAnalyzerState(structuredClone(stored.evidence), 0);
    return { stored, state, analyzer: new CanaryAnalyzer(state, new Map(Object.entries<number>(stored.seen))) };
  };

  test("opens with the same e-process wealth, verdict and summary", () => {
    const { stored, state, analyzer } = loadFixture();
    expect(state.step.tests.faults.wealth).toEqual(stored.evidence.step.wagers.faults.purses);
    expect([analyzer.getVerdict(), analyzer.getSummary()]).toEqual([stored.ruling, stored.summary]);
  });

  test("reaches a rollback with samples that alone would not", () => {
    const { analyzer } = loadFixture();
    analyzer.addSamples(buildSamples(2, buildTenants(3, broken)), 0.5);
    expect(analyzer.getVerdict().finding).toBe("worse");
    expect(createAnalysis().sendBatch(2, buildTenants(3, broken))).toEqual(["undecided"]);
  });

  test("retains that it had several tenants", () => {
    expect(loadFixture().state.recentTenants).toHaveLength(2);
  });
});
