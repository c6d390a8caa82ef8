import type { Exclusion, Verdict } from "./analysis-results.ts";

// Messages between the control object and a rollout's analysis object. Both are stored as JSON, so field names are fixed.

export interface AnalysisSpec {
  /** The name of the control object that receives verdict updates. */
  control: string;
  model: string;
  rolloutId: string;
  kind: "canary" | "shadow";
  step: number;
  percent: number;
  isOver: boolean;
}

export interface VerdictUpdate extends Pick<AnalysisSpec, "model" | "rolloutId" | "step"> {
  /** Increases with each update. Updates can arrive out of order. */
  serial: number;
  ruling: Verdict;
  /** All exclusions so far. Absent in an update that format 1 stored. */
  excludedTenants?: Exclusion[];
}
