import { describe, expect, test } from "vitest";
import { SCENARIOS } from "../../../bench/canary/scenarios.ts";
import { simulateScenario } from "../../../bench/canary/simulation.ts";
import { createAnalyzerState } from "../../../src/rollouts/analyzer-state.ts";
import { summarySchema } from "../../../src/rollouts/arm-stats.ts";
import { CanaryAnalyzer } from "../../../src/rollouts/canary-analyzer.ts";
import type { Arm, Sample } from "../../../src/rollouts/sample.ts";
import { createSeededRandom } from "../../support/isolates/faults.ts";
import { TIMING } from "./fixtures.ts";

type Behavior = (arm: Arm, index: number) => Partial<Sample> | undefined;

let nextConversation = 0;

/** Builds one-turn conversations that alternate between the arms. If `behavior` returns undefined, none is reported. */
function buildSamples(count: number, behavior: Behavior = () => ({})): Sample[] {
  return Array.from({ length: count }, (_, index) => {
    const arm: Arm = index % 2 ? "canary" : "stable";
    const fields = behavior(arm, index);
    return fields ? [{ conversation: nextConversation++, tenant: "acme", arm, outputErrors: [], ...fields }] : [];
  }).flat();
}

function createAnalysis(...batches: Sample[][]) {
  const state = createAnalyzerState();
  const analyzer = new CanaryAnalyzer(state, new Map());
  for (const batch of batches) analyzer.addSamples(batch, 0.5);
  return { analyzer, state };
}

const getVerdict = (...batches: Sample[][]) => createAnalysis(...batches).analyzer.getVerdict();
const broken: Behavior = (arm) => ({ outputErrors: arm === "canary" ? ["unknown-tool"] : [] });
const buildTimedSamples = (stable: object, canary: object) =>
  buildSamples(1200, (arm) => ({ timing: { ...TIMING, ...(arm === "canary" ? canary : stable) } }));

describe("output errors", () => {
  test("without samples the verdict is undecided", () => {
    expect(getVerdict().finding).toBe("undecided");
  });

  test("a broken canary is worse, with its error rates as the reason, regardless of later samples in the batch", () => {
    expect(getVerdict([...buildSamples(40, broken), ...buildSamples(5000)])).toEqual({
      finding: "worse",
      reason: expect.stringMatching(/^unknown tool: 100\.0% of \d+ conversations, against 0\.0% of \d+$/),
    });
  });

  test("a conversation counts once, and is faulty if any of its responses is", () => {
    const turns = buildSamples(400, (arm, index) => ({
      conversation: 7,
      outputErrors: arm === "canary" && index > 9 ? ["loop"] : [],
    }));
    const { analyzer } = createAnalysis(turns);
    expect(analyzer.getVerdict().finding).toBe("undecided");
    expect(analyzer.getSummary()).toMatchObject({
      stable: { conversations: 1, faulty: 0 },
      canary: { conversations: 1, faulty: 1, flaws: { loop: 1 } },
    });
  });

  test("a regression after a long healthy period is detected", () => {
    const { analyzer } = createAnalysis(buildSamples(50_000));
    expect(analyzer.getVerdict().finding).toBe("no-worse");
    analyzer.addSamples(buildSamples(100, broken), 0.5);
    expect(analyzer.getVerdict().finding).toBe("worse");
  });

  test("an outage of both arms is not attributed to the canary", () => {
    expect(getVerdict(buildSamples(2000, () => ({ outputErrors: ["error"] }))).finding).toBe("undecided");
  });

  test("a shadow's conversations count in both arms", () => {
    const pairs = buildSamples(60, (arm, index) => ({ ...broken(arm, index), conversation: index >> 1 }));
    expect(getVerdict(pairs).finding).toBe("worse");
  });

  test("a canary without samples does not pass", () => {
    expect(getVerdict(buildSamples(8000, (arm) => (arm === "stable" ? {} : undefined)))).toEqual({
      finding: "undecided",
      reason: expect.stringContaining("too few of the canary's responses"),
    });
  });

  test("each step starts with a new analysis", () => {
    const { analyzer } = createAnalysis(buildSamples(1200));
    expect(analyzer.getVerdict().finding).toBe("no-worse");
    analyzer.startNextStep();
    expect(analyzer.getVerdict().finding).toBe("undecided");
    analyzer.addSamples(buildSamples(60, broken), 0.5);
    expect(analyzer.getVerdict().finding).toBe("worse");
  });
});

describe("full queues", () => {
  test("on the canary hold the step until they drain", () => {
    const { analyzer } = createAnalysis(
      buildSamples(1200),
      buildSamples(400, (arm) => ({ wasBusy: arm === "canary" })),
    );
    expect(analyzer.getVerdict()).toEqual({
      finding: "undecided",
      reason: expect.stringContaining("queues were full"),
    });
    analyzer.addSamples(buildSamples(400), 0.5);
    expect(analyzer.getVerdict().finding).toBe("no-worse");
  });

  test("on stable do not inflate the canary's error rate", () => {
    const random = createSeededRandom(5);
    const batch = buildSamples(20_000, (arm) =>
      arm === "stable" && random() < 0.8 ? { wasBusy: true } : { outputErrors: random() < 0.05 ? ["loop"] : [] },
    );
    expect(getVerdict(batch).finding).not.toBe("worse");
  });
});

describe("tenants", () => {
  const buildTenantSamples = (count: number, behavior: (tenant: number) => Behavior, conversationCount = 4000) =>
    buildSamples(conversationCount, (arm, index) => {
      const tenant = (index >> 1) % count;
      return { tenant: `tenant-${tenant}`, ...behavior(tenant)(arm, index) };
    });

  test("one of several cannot roll back when the conversation store evicts its oldest entries", () => {
    const store = new Map<string, number>();
    const analyzer = new CanaryAnalyzer(createAnalyzerState(), {
      get: (key) => store.get(key),
      clear: () => store.clear(),
      set: (key, value) => {
        store.delete(key);
        if (store.set(key, value).size > 300) store.delete(store.keys().next().value as string);
      },
    });
    for (let batch = 0; batch < 20; batch++)
      analyzer.addSamples(
        buildTenantSamples(2, (tenant) => (tenant === 0 ? broken : () => ({})), 100),
        0.5,
      );
    expect(analyzer.getVerdict().finding).not.toBe("worse");
  });

  test("two can roll back", () => {
    expect(getVerdict(buildTenantSamples(2, () => broken, 60)).finding).toBe("worse");
  });

  test("one of several cannot pass a canary", () => {
    const batch = buildSamples(4000, (_, index) => ({ tenant: index % 201 ? "large" : "small" }));
    expect(getVerdict(batch)).toEqual({ finding: "undecided", reason: expect.stringContaining("only one tenant") });
  });

  test("being first in a new step does not make a tenant the only one", () => {
    const { analyzer } = createAnalysis(buildTenantSamples(3, () => () => ({})));
    analyzer.startNextStep();
    analyzer.addSamples(
      buildSamples(100, (arm, index) => ({ ...broken(arm, index), tenant: "tenant-1" })),
      0.5,
    );
    expect(analyzer.getVerdict().finding).toBe("undecided");
  });

  test("the state stays small, and round-trips through JSON", () => {
    const { analyzer, state } = createAnalysis(
      buildTenantSamples(5000, () => (arm) => ({ outputErrors: arm === "stable" ? ["loop"] : [] }), 10_000),
    );
    const stored = JSON.stringify(state);
    expect(stored.length).toBeLessThan(8000);
    expect(JSON.parse(stored)).toEqual(state);
    expect(new CanaryAnalyzer(JSON.parse(stored), new Map()).getVerdict()).toEqual(analyzer.getVerdict());
  });
});

describe("latency", () => {
  test.each([
    ["time to first token", { firstTokenMs: 1200 }],
    ["time to write", { decodeMs: 6000 }],
  ])("three times the %s is worse", (expectedReason, canary) => {
    expect(getVerdict(buildTimedSamples({}, canary))).toEqual({
      finding: "worse",
      reason: expect.stringContaining(expectedReason),
    });
  });

  test.each([
    ["a cold cache", { promptTokens: 50_000, cachedTokens: 49_900 }, { promptTokens: 50_000, firstTokenMs: 9000 }],
    ["millisecond noise", { firstTokenMs: 2, decodeMs: 1 }, { firstTokenMs: 150, decodeMs: 90 }],
    ["a longer answer", {}, { completionTokens: 400, decodeMs: 8000 }],
    ["a little slower", {}, { firstTokenMs: 700, decodeMs: 3000 }],
  ])("%s is not a latency regression", (_, stable, canary) => {
    expect(getVerdict(buildTimedSamples(stable, canary)).finding).toBe("no-worse");
  });
});

describe("summary", () => {
  test("matches its schema, with and without samples", () => {
    expect(summarySchema.parse(createAnalysis().analyzer.getSummary()).canary).toMatchObject({
      lower: 0,
      upper: 1,
      firstTokenMs: null,
    });
    expect(summarySchema.parse(createAnalysis(buildTimedSamples({}, {})).analyzer.getSummary()).canary).toMatchObject({
      conversations: 600,
      firstTokenMs: 400,
      tokensPerSecond: 50,
      reasoningTokens: 40,
    });
  });

  test("the confidence bounds contain the true rate after every batch, and converge", () => {
    const random = createSeededRandom(3);
    const misses = Array.from({ length: 40 }, () => {
      const { analyzer } = createAnalysis();
      const summaries = Array.from({ length: 40 }, () => {
        analyzer.addSamples(
          buildSamples(50, () => ({ outputErrors: random() < 0.1 ? ["loop"] : [] })),
          0.5,
        );
        return analyzer.getSummary().canary;
      });
      const { lower, upper } = analyzer.getSummary().canary;
      expect(upper - lower).toBeLessThan(0.09);
      return summaries.some((summary) => summary.lower > 0.1 || summary.upper < 0.1);
    });
    expect(misses.filter(Boolean).length).toBeLessThanOrEqual(2);
  });
});

test.each(SCENARIOS)("simulated: $title, at $steps percent, meets its targets", (scenario) => {
  const result = simulateScenario(scenario, 20);
  for (const { metric, maxValue } of scenario.targets) expect(result[metric], metric).toBeLessThanOrEqual(maxValue);
});
