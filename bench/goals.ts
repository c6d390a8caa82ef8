/** The performance goals, and the comparison of a run's results with them. */
import type { ComparisonResults } from "./compare.ts";
import { litellm } from "./gateways/litellm.ts";
import { passThrough } from "./gateways/pass-through.ts";
import { portkey } from "./gateways/portkey.ts";
import { portkeyOnWorkerd } from "./gateways/portkey-workerd.ts";
import { limited, sluice } from "./gateways/sluice.ts";
import { smg } from "./gateways/smg.ts";
import type { BenchmarkTarget } from "./gateways/target.ts";
import { FAMILY } from "./requests.ts";
import type { SplitterResult } from "./splitter/run.ts";

/** `target` and `stretch` are upper bounds on Sluice's measurement divided by the baseline's. */
interface Goal {
  baseline: Pick<BenchmarkTarget, "id" | "title">;
  target?: number;
  stretch?: number;
}

export interface GoalComparison extends Goal {
  id: string;
  title: string;
  /** Undefined if the baseline did not run. */
  ratio?: number;
  /** `ratio` for a tenant with limits. */
  limitedRatio?: number;
}

/** By workload id. The JSON report's `ratios` uses each workload's first goal. */
const GOALS: Record<string, Goal[]> = {
  small: [
    { baseline: portkey, target: 0.5 },
    { baseline: portkeyOnWorkerd, stretch: 0.5 },
  ],
  big: [
    { baseline: portkey, target: 0.4 },
    { baseline: portkeyOnWorkerd, stretch: 0.5 },
  ],
  ttft: [
    { baseline: portkey, target: 0.1 },
    { baseline: passThrough, stretch: 1.5 },
  ],
  packed: [{ baseline: portkey, target: 0.5, stretch: 0.25 }],
  burst: [{ baseline: passThrough, target: 1.5, stretch: 1.1 }],
  paced: [{ baseline: portkey, target: 1, stretch: 0.5 }],
};

const COMMON_GOALS: Goal[] = [{ baseline: litellm, target: 0.15, stretch: 0.1 }, { baseline: smg }];

export const SPLITTER_GOAL = { baseline: { id: "sglang", title: "SGLang's detectors" }, target: 0.1 };

export function compareWithGoals({ workloads }: ComparisonResults, splitter: SplitterResult[]): GoalComparison[] {
  const gateways = [...workloads].flatMap(([{ id, title }, measurements]) =>
    [...(GOALS[id] ?? []), ...COMMON_GOALS].map((goal) => {
      const baselineMs = measurements[goal.baseline.id];
      return {
        ...goal,
        id,
        title,
        ratio: computeRatio(measurements[sluice.id], baselineMs),
        limitedRatio: computeRatio(measurements[limited.id], baselineMs),
      };
    }),
  );
  const splitters = splitter
    .filter(({ family }) => family === FAMILY)
    .map(({ output, ratio }) => ({
      ...SPLITTER_GOAL,
      id: `splitter-${output}`,
      title: `Splitter alone, ${output}`,
      ratio,
    }));
  return [...gateways, ...splitters];
}

function computeRatio(sluiceMs: number | undefined, baselineMs: number | undefined): number | undefined {
  return sluiceMs === undefined || baselineMs === undefined ? undefined : sluiceMs / baselineMs;
}
