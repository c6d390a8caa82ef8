// Tenants are assigned round-robin to a few groups, so that state per group has a bounded size.

import { createRegressionTests, type RegressionTests } from "./regressions.ts";
import type { Arm } from "./sample.ts";

export const GROUP_COUNT = 8;
/** In samples. The groups divide `BUSY_WINDOW` between them, down to `MIN_BUSY_WINDOW` each. */
const BUSY_WINDOW = 50;
const MIN_BUSY_WINDOW = 25;
const MAX_BUSY_RATE = 0.05;
/** Only new samples lower a group's busy rate, so that of an idle group must expire. */
const BUSY_RATE_TTL_MS = 300_000;
const MIN_CANARY_CONVERSATIONS = 100;
const MIN_REPORTED_FRACTION = 0.9;

export interface TenantGroup {
  tests: RegressionTests;
  /** Moving average of the fraction of requests that found the arm's queues full. */
  busyRates: Record<Arm, number>;
  lastSampleAt: number;
  /** Canary conversations that were reported, minus `MIN_REPORTED_FRACTION` of the expected number. */
  canarySurplus: number;
}

export function createTenantGroup(now: number): TenantGroup {
  return { tests: createRegressionTests(), busyRates: { stable: 0, canary: 0 }, lastSampleAt: now, canarySurplus: 0 };
}

export function updateBusyRate({ busyRates }: TenantGroup, arm: Arm, wasBusy: boolean, groupCount: number): void {
  busyRates[arm] += ((wasBusy ? 1 : 0) - busyRates[arm]) / Math.max(MIN_BUSY_WINDOW, BUSY_WINDOW / groupCount);
}

/** The canary's fraction of the group's served requests: an arm that rejects requests has fewer chances to fail. */
export function getServedFraction({ busyRates }: TenantGroup, trafficFraction: number): number {
  const served = trafficFraction * (1 - busyRates.canary);
  return served / (served + (1 - trafficFraction) * (1 - busyRates.stable));
}

/** The highest canary busy rate that `minGroupCount` groups reach, if it is over `MAX_BUSY_RATE`. */
export function findExcessiveBusyRate(groups: TenantGroup[], minGroupCount: number, now: number): number | undefined {
  return groups
    .filter(({ busyRates, lastSampleAt }) => busyRates.canary > MAX_BUSY_RATE && now - lastSampleAt < BUSY_RATE_TTL_MS)
    .map(({ busyRates }) => busyRates.canary)
    .sort((left, right) => right - left)[minGroupCount - 1];
}

export function countConversation(group: TenantGroup, arm: Arm, trafficFraction: number): void {
  group.canarySurplus += (arm === "canary" ? 1 : 0) - MIN_REPORTED_FRACTION * trafficFraction;
}

/** A canary that hangs reports no faults. One group's surplus must not hide that the others' samples are missing. */
export function hasEnoughCanarySamples(groups: TenantGroup[], reportedCount: number, expectedCount: number): boolean {
  const surplus = reportedCount - MIN_REPORTED_FRACTION * expectedCount;
  const largestSurplus = groups.length > 1 ? Math.max(0, ...groups.map((group) => group.canarySurplus)) : 0;
  return reportedCount >= MIN_CANARY_CONVERSATIONS && surplus >= largestSurplus;
}
