import type { Price } from "../config/schema.ts";
import type { Usage } from "../core/events.ts";

export const USAGE_COUNT_FIELDS = [
  "requests",
  "estimatedRequests",
  "promptTokens",
  "cachedTokens",
  "completionTokens",
  "reasoningTokens",
  "nanoUsd",
] as const;

/** The metered quantities, all integers. */
export type UsageCounts = Record<(typeof USAGE_COUNT_FIELDS)[number], number>;

/** The key of a usage row within its tenant. */
export interface UsageDimensions {
  /** `YYYY-MM-DD` in UTC. */
  day: string;
  keyId: string;
  model: string;
  version: string;
}

export type UsageRow = UsageDimensions & UsageCounts;

type BillableTokens = Pick<Usage, "promptTokens" | "cachedTokens" | "completionTokens">;

/** A price is in dollars per million tokens, which is thousands of nano-dollars per token. */
export function computeCost(
  { promptTokens, cachedTokens, completionTokens }: BillableTokens,
  price: Price | undefined,
): number {
  if (!price) return 0;
  const { input, cachedInput = input, output } = price;
  return Math.round(
    1000 * ((promptTokens - cachedTokens) * input + cachedTokens * cachedInput + completionTokens * output),
  );
}

/** A request counts once a cluster has served some of it. */
export function computeUsageCounts(usage: Usage, price: Price | undefined): UsageCounts {
  const { promptTokens, cachedTokens, completionTokens, reasoningTokens } = usage;
  const requests = promptTokens + completionTokens > 0 ? 1 : 0;
  const estimatedRequests = usage.estimated ? requests : 0;
  const nanoUsd = computeCost(usage, price);
  return { requests, estimatedRequests, promptTokens, cachedTokens, completionTokens, reasoningTokens, nanoUsd };
}

export function formatDay(time: number): string {
  return new Date(time).toISOString().slice(0, "YYYY-MM-DD".length);
}
