import { EFFORT_LEVELS, EFFORT_SCORES, type Effort, type EffortLevel } from "../core/effort.ts";
import type { EffortScale } from "../families/family.ts";

/** Maps `requested` to the highest supported effort that exceeds neither it nor `maxEffort`, or else to the lowest. */
export function resolveReasoningEffort(
  requested: Effort | undefined,
  scale: EffortScale,
  maxEffort: EffortLevel,
): Effort {
  if (typeof requested === "number" && scale.supportsNumbers) return Math.min(requested, EFFORT_SCORES[maxEffort]);
  const level =
    typeof requested === "number" ? EFFORT_LEVELS.find((level) => EFFORT_SCORES[level] >= requested) : requested;
  const maxScore = Math.min(EFFORT_SCORES[scale.levels[level ?? scale.defaultLevel]], EFFORT_SCORES[maxEffort]);
  const supported = EFFORT_LEVELS.map((level) => scale.levels[level]);
  return supported.findLast((level) => EFFORT_SCORES[level] <= maxScore) ?? scale.levels.minimal;
}
