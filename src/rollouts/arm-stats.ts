import * as z from "zod";
import type { SampleTiming } from "./latency.ts";

/** One arm's counts in one step. `conversations`, `faulty` and `flaws` are named as in the admin API. */
export interface ArmStats {
  conversations: number;
  faulty: number;
  /** Conversation counts, by the output errors of their first faulty response. */
  flaws: Record<string, number>;
  /** Sums over the responses that generated a token. */
  timingSums: {
    responseCount: number;
    firstTokenMs: number;
    decodeMs: number;
    decodedTokens: number;
    reasoningTokens: number;
  };
}

const armSummarySchema = z.object({
  conversations: z.number(),
  faulty: z.number(),
  rate: z.number().describe("The fraction of conversations with a faulty response"),
  lower: z
    .number()
    .describe("With `upper`, a 95% confidence sequence for the rate: an interval that is valid at all times"),
  upper: z.number(),
  flaws: z.record(z.string(), z.number()).describe("Conversations, by the flaws of their first faulty response"),
  firstTokenMs: z.number().nullable().describe("The mean over responses"),
  tokensPerSecond: z.number().nullable().describe("From the first token on"),
  reasoningTokens: z.number().nullable().describe("The mean over responses"),
});

export const summarySchema = z.object({ stable: armSummarySchema, canary: armSummarySchema });

export type Summary = z.output<typeof summarySchema>;

const ALPHA = 0.05;
const BISECTION_STEPS = 30;

export function createArmStats(): ArmStats {
  const timingSums = { responseCount: 0, firstTokenMs: 0, decodeMs: 0, decodedTokens: 0, reasoningTokens: 0 };
  return { conversations: 0, faulty: 0, flaws: {}, timingSums };
}

export function countFault(stats: ArmStats, outputErrors: string[]): void {
  stats.faulty++;
  for (const kind of new Set(outputErrors)) stats.flaws[kind] = (stats.flaws[kind] ?? 0) + 1;
}

export function countTiming({ timingSums }: ArmStats, timing: SampleTiming): void {
  timingSums.responseCount++;
  timingSums.firstTokenMs += timing.firstTokenMs;
  timingSums.reasoningTokens += timing.reasoningTokens;
  // A response that arrived in one frame has no measurable decode speed.
  if (timing.decodeMs <= 0) return;
  timingSums.decodeMs += timing.decodeMs;
  timingSums.decodedTokens += Math.max(0, timing.completionTokens - 1);
}

export function summarizeArm({ conversations, faulty, flaws, timingSums }: ArmStats): Summary["canary"] {
  const rate = computeRatio(faulty, conversations) ?? 0;
  return {
    conversations,
    faulty,
    rate,
    lower: computeConfidenceBound(rate, conversations, 0),
    upper: computeConfidenceBound(rate, conversations, 1),
    flaws: { ...flaws },
    firstTokenMs: computeRatio(timingSums.firstTokenMs, timingSums.responseCount),
    tokensPerSecond: computeRatio(1000 * timingSums.decodedTokens, timingSums.decodeMs),
    reasoningTokens: computeRatio(timingSums.reasoningTokens, timingSums.responseCount),
  };
}

export function computeRatio(numerator: number, denominator: number): number | null {
  return denominator > 0 ? numerator / denominator : null;
}

/**
 * The bound, on the side of `limit`, of the confidence sequence from a Jeffreys mixture of likelihood ratios.
 * That mixture is never more than a factor of 2√n below the best single likelihood ratio.
 */
function computeConfidenceBound(rate: number, count: number, limit: 0 | 1): number {
  if (count === 0 || rate === limit) return limit;
  const maxDivergence = Math.log((2 * Math.sqrt(count)) / ALPHA) / count;
  let inside = rate;
  let outside: number = limit;
  for (let step = 0; step < BISECTION_STEPS; step++) {
    const middle = (inside + outside) / 2;
    if (computeKlTerm(rate, middle) + computeKlTerm(1 - rate, 1 - middle) > maxDivergence) outside = middle;
    else inside = middle;
  }
  return outside;
}

function computeKlTerm(observed: number, expected: number): number {
  return observed === 0 ? 0 : observed * Math.log(observed / expected);
}
