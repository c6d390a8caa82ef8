import type { EffortScale } from "./family.ts";

/** For a model without effort levels. Every effort maps to `minimal`, which no tenant's `maxEffort` excludes. */
export const SINGLE_EFFORT_SCALE: EffortScale = {
  levels: { minimal: "minimal", low: "minimal", medium: "minimal", high: "minimal", xhigh: "minimal", max: "minimal" },
  defaultLevel: "minimal",
  supportsNumbers: false,
};
