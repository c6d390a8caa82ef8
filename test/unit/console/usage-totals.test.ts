import { expect, it } from "vitest";
import {
  getDailyUsage,
  getLastDays,
  getPreviousMonth,
  groupUsage,
  listDayStarts,
} from "../../../src/console/usage-totals.ts";
import { createEmptyUsage } from "../../../src/core/events.ts";
import { computeUsageCounts } from "../../../src/tenants/usage-counts.ts";

const buildRow = (model: string, day: string, nanoUsd: number) => ({
  ...computeUsageCounts(createEmptyUsage(), undefined),
  model,
  day,
  nanoUsd,
});

it("counts periods in UTC days, across a leap day and a new year", () => {
  expect(getPreviousMonth(Date.parse("2028-03-31T23:59Z"))).toEqual({ from: "2028-02-01", to: "2028-02-29" });
  expect(getLastDays(7, Date.parse("2027-01-02T00:00Z"))).toEqual({ from: "2026-12-27", to: "2027-01-02" });
});

it("merges rows from several pages, and preserves the totals of the groups that it combines", () => {
  const rows = [
    buildRow("a", "2027-01-01", 3),
    buildRow("b", "2027-01-01", 5),
    buildRow("c", "2027-01-03", 1),
    buildRow("a", "2027-01-01", 4),
  ];
  const days = listDayStarts({ from: "2027-01-01", to: "2027-01-03" });
  const costs = groupUsage(rows, "model", 2).map((group) => [
    group.name,
    getDailyUsage(group, days).map((day) => day.nanoUsd),
  ]);
  expect(costs).toEqual([
    ["a", [7, 0, 0]],
    ["2 other models", [5, 0, 1]],
  ]);
});
