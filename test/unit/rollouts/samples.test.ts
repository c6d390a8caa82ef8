import { expect, test } from "vitest";
import { buildCanarySamples } from "../../../src/rollouts/client/samples.ts";
import { addRequestMetrics } from "../../../src/telemetry/metrics-batch.ts";
import { createAttempt } from "../../../src/telemetry/request-record.ts";

const outputErrors = ["missed-format"];
const rollout = { version: "new" };
const buildInvalidAttempt = (version: string) => ({
  ...createAttempt(version),
  cluster: `${version}-cluster`,
  admittedAt: 1,
  error: "invalid-output",
  outputErrors,
});
const buildRecord = (attempts, error) => ({ api: "chat", model: "model", status: 200, nanoUsd: 0, attempts, error });

test.each([
  ["old", "stable"],
  ["new", "canary"],
])("invalid output of version %s is a %s sample with its output errors", (version, arm) => {
  const record = buildRecord([buildInvalidAttempt(version)], "invalid-output");
  expect(buildCanarySamples(rollout, record)).toEqual([{ arm, outputErrors }]);
});

test.each([undefined, "unavailable"])(
  "invalid output is attributed to the canary after a fallback (error: %s)",
  (error) => {
    const record = buildRecord(
      [buildInvalidAttempt("new"), { ...createAttempt("old"), cluster: "old-cluster" }],
      error,
    );
    expect(buildCanarySamples(rollout, record)).toEqual([{ arm: "canary", outputErrors }]);

    const metrics = new Map();
    addRequestMetrics(metrics, record);
    expect(metrics.get('["model","new","new-cluster"]')).toEqual({ output_flaws_total: { "missed-format": 1 } });
    expect(metrics.get('["model","old","old-cluster"]').output_flaws_total).toBeUndefined();
  },
);
