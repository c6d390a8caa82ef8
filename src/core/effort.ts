/** In ascending order. */
export const EFFORT_LEVELS = ["minimal", "low", "medium", "high", "xhigh", "max"] as const;

export type EffortLevel = (typeof EFFORT_LEVELS)[number];

/** A level, or an integer from 1 to 100. */
export type Effort = EffortLevel | number;

/** Each level's score from 1 to 100. The scores of low, high and max are those of DeepSeek-V4.1. */
export const EFFORT_SCORES: Record<EffortLevel, number> = {
  minimal: 25,
  low: 50,
  medium: 60,
  high: 75,
  xhigh: 85,
  max: 100,
};
