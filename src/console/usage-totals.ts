import type { UsageRow } from "../control/contract/responses.ts";
import { formatDay, USAGE_COUNT_FIELDS, type UsageCounts } from "../tenants/usage-counts.ts";

// Aggregates the rows of a usage report. Pure.

export type UsageDimension = "model" | "tenant";

export interface Period {
  from: string;
  to: string;
}

/** The usage of one model or tenant. */
export interface UsageGroup {
  name: string;
  total: UsageCounts;
  rows: UsageRow[];
}

const DAY_MS = 86_400_000;

export function getLastDays(dayCount: number, now: number): Period {
  return { from: formatDay(now - (dayCount - 1) * DAY_MS), to: formatDay(now) };
}

export function getMonthToDate(now: number): Period {
  return { from: `${formatDay(now).slice(0, 8)}01`, to: formatDay(now) };
}

export function getPreviousMonth(now: number): Period {
  return getMonthToDate(Date.parse(getMonthToDate(now).from) - DAY_MS);
}

/** Returns the start timestamp of each UTC day in the period. */
export function listDayStarts({ from, to }: Period): number[] {
  const first = Date.parse(from);
  return Array.from({ length: (Date.parse(to) - first) / DAY_MS + 1 }, (_, index) => first + index * DAY_MS);
}

export function getTotalTokens({ promptTokens, completionTokens }: UsageCounts): number {
  return promptTokens + completionTokens;
}

export function getCostUsd({ nanoUsd }: UsageCounts): number {
  return nanoUsd / 1e9;
}

export function sumUsage(rows: UsageCounts[]): UsageCounts {
  const sumField = (field: keyof UsageCounts): number => rows.reduce((total, row) => total + row[field], 0);
  return Object.fromEntries(USAGE_COUNT_FIELDS.map((field) => [field, sumField(field)])) as UsageCounts;
}

/**
 * Groups rows by `dimension`, in descending order of cost. If there are more than `maxGroups`, the last group merges
 * the remainder.
 */
export function groupUsage(allRows: UsageRow[], dimension: UsageDimension, maxGroups: number): UsageGroup[] {
  const buildGroup = (name: string, rows: UsageRow[]): UsageGroup => ({ name, rows, total: sumUsage(rows) });
  const groups = [...Map.groupBy(allRows, (row) => row[dimension] ?? "")]
    .map(([name, rows]) => buildGroup(name, rows))
    .sort(
      (left, right) =>
        right.total.nanoUsd - left.total.nanoUsd || getTotalTokens(right.total) - getTotalTokens(left.total),
    );
  if (groups.length <= maxGroups) return groups;
  const remainder = groups.splice(maxGroups - 1);
  const rows = remainder.flatMap((group) => group.rows);
  return [...groups, buildGroup(`${remainder.length} other ${dimension}s`, rows)];
}

export function getDailyUsage({ rows }: UsageGroup, days: number[]): UsageCounts[] {
  const byDay = Map.groupBy(rows, ({ day }) => day);
  return days.map((day) => sumUsage(byDay.get(formatDay(day)) ?? []));
}
