import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inject } from "vitest";
import type { INTERVALS } from "../../../src/runtime/intervals.ts";
import type { WorkerBundle } from "../../../src/self-host/bundle.ts";
import type { BundleName } from "../global-setup.ts";

export type IntervalOverrides = Partial<typeof INTERVALS>;

/** A bundle that the global setup built. Intervals that `intervals` omits keep their production values. */
export function loadBundle(name: BundleName = "gateway", intervals: IntervalOverrides = {}): WorkerBundle {
  const bundle: WorkerBundle = JSON.parse(readFileSync(join(inject("bundleDirectory"), `${name}.json`), "utf8"));
  return { ...bundle, code: `globalThis.INTERVAL_OVERRIDES = ${JSON.stringify(intervals)};\n${bundle.code}` };
}
