import { expect, test } from "vitest";
import { migrateAnalyzerState } from "../../../src/rollouts/state-migration.ts";

test("every field of a format 1 step moves to its current name", () => {
  const createStoredProcess = (seed) => ({ rounds: seed, purses: [seed + 1], pursesWithout: [[seed + 2]] });
  const createProcess = (seed) => ({ updateCount: seed, wealth: [seed + 1], leaveOneOutWealth: [[seed + 2]] });
  const counts = { faulty: 1, flaws: { loop: 1 } };
  const timed = { replies: 2, firstTokenMs: 3, writingMs: 4, writtenTokens: 5, reasoningTokens: 6 };
  const timingSums = { responseCount: 2, firstTokenMs: 3, decodeMs: 4, decodedTokens: 5, reasoningTokens: 6 };
  const baselines = { 8: { ms: 70, tokens: 256 } };
  const step = {
    tallies: { stable: { ...counts, conversations: 7, timed }, canary: { ...counts, conversations: 8, timed } },
    tenants: 3,
    canaryDue: 7.5,
    wagers: {
      faults: createStoredProcess(10),
      firstToken: createStoredProcess(20),
      writing: createStoredProcess(30),
      noWorse: createStoredProcess(40),
    },
    races: {
      firstToken: { waiting: baselines, pairs: 5, muchSlower: 4 },
      writing: { waiting: {}, pairs: 3, muchSlower: 2 },
    },
    conviction: "loop",
    isCleared: true,
  };
  const state = migrateAnalyzerState(
    { stepNumber: 2, step, busy: { stable: 0, canary: 0.1 }, repliesUntilAlone: 0 },
    0,
  );
  expect(state.step).toEqual({
    armStats: {
      stable: { ...counts, conversations: 7, timingSums },
      canary: { ...counts, conversations: 8, timingSums },
    },
    tenantCount: 3,
    expectedCanaryCount: 7.5,
    tests: {
      faults: createProcess(10),
      firstToken: createProcess(20),
      decode: createProcess(30),
      nonInferiority: createProcess(40),
    },
    latencyTests: {
      firstToken: { baselines, pairCount: 5, muchSlowerCount: 4 },
      decode: { baselines: {}, pairCount: 3, muchSlowerCount: 2 },
    },
    groups: Array(3).fill(expect.objectContaining({ busyRates: { stable: 0, canary: 0.1 } })),
    trackedTenants: [],
    regressionReason: "loop",
    isNonInferior: true,
  });
  expect(migrateAnalyzerState(state, 1)).toBe(state);
});
