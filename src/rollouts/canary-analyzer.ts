// Decides with e-processes whether a canary is worse than stable. docs/rollouts.md has the method.

import type { Verdict } from "./analysis-results.ts";
import { type AnalyzerState, createStepState } from "./analyzer-state.ts";
import { countFault, countTiming, type Summary, summarizeArm } from "./arm-stats.ts";
import { getEValue, getMinLeaveOneOutEValue, omitGroup, updateEProcess } from "./e-process.ts";
import { addLatencySample, getDecodeTiming, getPrefillTiming, type PhaseTiming } from "./latency.ts";
import { describeFaultRates, describeLeadingError, describeSlowdown, formatPercent } from "./reasons.ts";
import {
  E_VALUE_THRESHOLD,
  FAULT_RATIOS,
  getSequenceMultiplier,
  isSignificant,
  LATENCY_LAMBDAS,
  type LatencyKind,
  REGRESSION_KINDS,
  type RegressionKind,
  trackTenant,
} from "./regressions.ts";
import type { Sample } from "./sample.ts";
import {
  countConversation,
  createTenantGroup,
  findExcessiveBusyRate,
  GROUP_COUNT,
  getServedFraction,
  hasEnoughCanarySamples,
  type TenantGroup,
  updateBusyRate,
} from "./tenant-groups.ts";

/** For one step: the status of each conversation, and the group index of each tenant. */
export interface StepStore {
  get(key: string): number | undefined;
  set(key: string, value: number): void;
  clear(): void;
}

/** Differences in fault rate. Between the two either verdict is correct, so a borderline canary is still decided. */
const REGRESSION_MARGIN = 0.005;
const NON_INFERIORITY_MARGIN = 0.015;
/** The e-value that must remain when any one group of tenants is left out. */
const MIN_LEAVE_ONE_OUT_E_VALUES = { regression: 20, nonInferiority: 5 };
/** A tenant can pass a step alone once no other has taken part for this long. */
const TENANT_IDLE_TIMEOUT_MS = 3_600_000;

/** Reused for each sample: one object analyzes every conversation of a rollout. */
const FAULT_MULTIPLIERS = [...FAULT_RATIOS];
const SLOWER_MULTIPLIERS = LATENCY_LAMBDAS.map((lambda) => 1 + lambda);
const NOT_SLOWER_MULTIPLIERS = LATENCY_LAMBDAS.map((lambda) => 1 - lambda);

/** Conversation statuses, as stored in the `seen` table. */
const FAULTLESS = 1;
const FAULTY = 2;

export class CanaryAnalyzer {
  readonly #state: AnalyzerState;
  readonly #stepStore: StepStore;
  readonly #groupIndexCache = new Map<string, number>();

  /** Mutates `state`, which the caller stores. */
  constructor(state: AnalyzerState, stepStore: StepStore) {
    this.#state = state;
    this.#stepStore = stepStore;
  }

  /**
   * `trafficFraction` is the canary's fraction of conversations; 0.5 for a shadow, where each is in both arms.
   * `activeTenants` take part in the rollout, though they may have no sample yet.
   */
  addSamples(samples: Sample[], trafficFraction: number, now = 0, activeTenants: string[] = []): void {
    this.#state.lastBatchAt = now;
    this.#groupIndexCache.clear();
    for (const tenant of activeTenants) this.#recordActivity(tenant);
    for (const { tenant } of samples) this.#recordActivity(tenant);
    for (const sample of samples) if (!this.#isExcluded(sample.tenant)) this.#addSample(sample, trafficFraction);
  }

  /** Each step starts with no evidence, since a version may be healthy only under light load. */
  startNextStep(): void {
    this.#state.stepNumber++;
    this.#state.step = createStepState();
    this.#stepStore.clear();
    this.#groupIndexCache.clear();
  }

  getVerdict(): Verdict {
    const { step, lastBatchAt } = this.#state;
    if (step.regressionReason !== undefined) return { finding: "worse", reason: step.regressionReason };
    const createUndecided = (reason: string): Verdict => ({ finding: "undecided", reason });
    const kind = REGRESSION_KINDS.find((each) => isSignificant(step.tests, each, this.#stepMultiplier));
    if (kind) return createUndecided(`only one tenant's traffic shows ${this.#describeRegression(kind)}`);
    const busyRate = findExcessiveBusyRate(step.groups, this.#hasSeveralActiveTenants ? 2 : 1, lastBatchAt);
    if (busyRate)
      return createUndecided(`the canary's queues were full for ${formatPercent(busyRate)} of its recent requests`);
    const faults = describeFaultRates(step.armStats);
    if (step.isNonInferior) return { finding: "no-worse", reason: `no worse than stable; ${faults}` };
    if (getEValue(step.tests.nonInferiority) < E_VALUE_THRESHOLD)
      return createUndecided(`too little evidence yet; ${faults}`);
    if (!this.#hasCanaryReported())
      return createUndecided(`too few of the canary's responses have been reported; ${faults}`);
    return createUndecided(`only one tenant's traffic shows it to be no worse; ${faults}`);
  }

  getSummary(): Summary {
    const { stable, canary } = this.#state.step.armStats;
    return { stable: summarizeArm(stable), canary: summarizeArm(canary) };
  }

  get #stepMultiplier(): number {
    return getSequenceMultiplier(this.#state.stepNumber);
  }

  get #hasSeveralActiveTenants(): boolean {
    const { recentTenants, lastBatchAt } = this.#state;
    return lastBatchAt - (recentTenants[1]?.seenAt ?? -Infinity) < TENANT_IDLE_TIMEOUT_MS;
  }

  /** False for the only tenant that ever took part, and after an exclusion, which is the other tenant's evidence. */
  get #needsSecondTenant(): boolean {
    return this.#state.recentTenants.length > 1 && this.#state.excludedTenants.length === 0;
  }

  #isExcluded(tenantId: string): boolean {
    return this.#state.excludedTenants.some(({ tenant }) => tenant === tenantId);
  }

  #recordActivity(id: string): void {
    const { recentTenants, lastBatchAt } = this.#state;
    const [latest] = recentTenants;
    if (latest?.id === id) latest.seenAt = lastBatchAt;
    else if (!this.#isExcluded(id))
      this.#state.recentTenants = [{ id, seenAt: lastBatchAt }, ...recentTenants.slice(0, 1)];
  }

  #addSample(sample: Sample, trafficFraction: number): void {
    const { step, lastBatchAt } = this.#state;
    const { conversation, tenant, arm, outputErrors, timing, wasBusy = false } = sample;
    const groupIndex = this.#getGroupIndex(tenant);
    const group = this.#getGroup(groupIndex);
    group.lastSampleAt = lastBatchAt;
    updateBusyRate(group, arm, wasBusy, step.groups.length);
    if (wasBusy) return;
    const stats = step.armStats[arm];
    if (timing) countTiming(stats, timing);

    const key = `${arm[0]}${conversation}`;
    const previousStatus = this.#stepStore.get(key);
    const isNew = previousStatus === undefined;
    const isFirstFault = outputErrors.length > 0 && previousStatus !== FAULTY;
    if (!isNew && !isFirstFault) return;
    this.#stepStore.set(key, isFirstFault ? FAULTY : FAULTLESS);
    const servedFraction = getServedFraction(group, trafficFraction);
    if (isFirstFault) countFault(stats, outputErrors);
    if (isNew) {
      stats.conversations++;
      step.expectedCanaryCount += servedFraction;
      countConversation(group, arm, servedFraction);
    }

    const [isCanary, fault, marginWeight] = [arm === "canary", isFirstFault ? 1 : 0, isNew ? 1 : 0];
    updateEProcess(
      step.tests.nonInferiority,
      computeFaultMultipliers(1 - servedFraction, !isCanary, fault, NON_INFERIORITY_MARGIN * marginWeight),
      groupIndex,
    );
    this.#updateTests(
      "faults",
      computeFaultMultipliers(servedFraction, isCanary, fault, -REGRESSION_MARGIN * marginWeight),
      groupIndex,
      tenant,
    );
    if (isFirstFault && isCanary) this.#checkRegression("faults", tenant);
    if (isNew && timing) {
      this.#addLatencySample("firstToken", sample, getPrefillTiming(timing));
      this.#addLatencySample("decode", sample, getDecodeTiming(timing));
    }
    this.#state.step.isNonInferior ||= this.#isNonInferior();
  }

  #addLatencySample(kind: LatencyKind, { tenant, arm }: Sample, timing: PhaseTiming | undefined): void {
    // An earlier test of the same sample may have excluded the tenant.
    if (!timing || this.#isExcluded(tenant)) return;
    const groupIndex = this.#getGroupIndex(tenant);
    const pair = addLatencySample(this.#state.step.latencyTests[kind], arm, { ...timing, tenant }, groupIndex);
    if (!pair) return;
    const { isMuchSlower, isSameTenant } = pair;
    this.#updateTests(
      kind,
      isMuchSlower ? SLOWER_MULTIPLIERS : NOT_SLOWER_MULTIPLIERS,
      groupIndex,
      isSameTenant ? tenant : undefined,
    );
    if (isMuchSlower) this.#checkRegression(kind, tenant);
  }

  /** `tenant` is undefined if the result depends on two tenants' samples. */
  #updateTests(kind: RegressionKind, multipliers: number[], groupIndex: number, tenant: string | undefined): void {
    const { tests, trackedTenants } = this.#state.step;
    updateEProcess(tests[kind], multipliers, groupIndex);
    updateEProcess(this.#getGroup(groupIndex).tests[kind], multipliers);
    const tracked = trackedTenants.find(({ id }) => id === tenant);
    if (tracked) updateEProcess(tracked.tests[kind], multipliers);
  }

  /** Called after a sample of `tenant` has counted against the canary. */
  #checkRegression(kind: RegressionKind, tenant: string): void {
    const { step } = this.#state;
    if (step.regressionReason !== undefined) return;
    const tracked = step.trackedTenants.find(({ id }) => id === tenant);
    if (!tracked) trackTenant(step.trackedTenants, tenant);
    const isWorseForTenant =
      tracked && isSignificant(tracked.tests, kind, this.#stepMultiplier * getSequenceMultiplier(tracked.ordinal));
    if (this.#isWorseOverall(kind) || (isWorseForTenant && !this.#needsSecondTenant))
      step.regressionReason = this.#describeRegression(kind);
    else if (isWorseForTenant) this.#excludeTenant(tenant, kind);
  }

  #isWorseOverall(kind: RegressionKind): boolean {
    const { tests, groups } = this.#state.step;
    const isCorroborated =
      !this.#needsSecondTenant || getMinLeaveOneOutEValue(tests[kind]) >= MIN_LEAVE_ONE_OUT_E_VALUES.regression;
    if (isCorroborated && isSignificant(tests, kind, this.#stepMultiplier)) return true;
    // A tenant that makes stable look bad can mask the pooled test, but not the tests of other groups.
    return groups.filter(({ tests }) => isSignificant(tests, kind, this.#stepMultiplier * GROUP_COUNT)).length > 1;
  }

  /** Restarts the step without `tenant`. The other groups' evidence of a regression carries over. */
  #excludeTenant(tenant: string, kind: RegressionKind): void {
    const state = this.#state;
    const [{ tests }, groupIndex] = [state.step, this.#getGroupIndex(tenant)];
    state.excludedTenants.push({
      tenant,
      reason: `only this tenant's traffic shows ${this.#describeRegression(kind)}`,
    });
    state.recentTenants = state.recentTenants.filter(({ id }) => id !== tenant);
    this.startNextStep();
    for (const each of REGRESSION_KINDS) state.step.tests[each] = omitGroup(tests[each], groupIndex);
  }

  #isNonInferior(): boolean {
    const { step, excludedTenants } = this.#state;
    const { nonInferiority } = step.tests;
    if (getEValue(nonInferiority) < E_VALUE_THRESHOLD || !this.#hasCanaryReported()) return false;
    if (this.#hasSeveralActiveTenants)
      return getMinLeaveOneOutEValue(nonInferiority) >= MIN_LEAVE_ONE_OUT_E_VALUES.nonInferiority;
    if (excludedTenants.length === 0) return true;
    // One tenant contradicts the excluded one. Its result must not rest on stable faults, which it can provoke.
    return Object.values(step.armStats).every(
      ({ faulty, conversations }) => faulty < NON_INFERIORITY_MARGIN * conversations,
    );
  }

  #hasCanaryReported(): boolean {
    const { groups, armStats, expectedCanaryCount } = this.#state.step;
    return hasEnoughCanarySamples(
      this.#hasSeveralActiveTenants ? groups : [],
      armStats.canary.conversations,
      expectedCanaryCount,
    );
  }

  #getGroupIndex(tenant: string): number {
    let groupIndex = this.#groupIndexCache.get(tenant);
    if (groupIndex === undefined) {
      const key = `t${tenant}`;
      groupIndex = this.#stepStore.get(key) ?? this.#state.step.tenantCount++ % GROUP_COUNT;
      // Written in every batch: once evicted from `seen`, a tenant would join a second group and corroborate itself.
      this.#stepStore.set(key, groupIndex);
      this.#groupIndexCache.set(tenant, groupIndex);
    }
    return groupIndex;
  }

  #getGroup(groupIndex: number): TenantGroup {
    const { step, lastBatchAt } = this.#state;
    step.groups[groupIndex] ??= createTenantGroup(lastBatchAt);
    return step.groups[groupIndex];
  }

  #describeRegression(kind: RegressionKind): string {
    const { armStats, latencyTests } = this.#state.step;
    if (kind === "faults") return describeLeadingError(armStats);
    return describeSlowdown(kind === "firstToken" ? "time to first token" : "time to write", latencyTests[kind]);
  }
}

/**
 * The e-process multipliers for "the tested arm, with `armFraction` of the traffic, has more faults". Each lambda bets on
 * `fault × (isTestedArm ? 1/armFraction : −1/(1−armFraction)) + margin`, whose mean is the rate difference plus `margin`.
 */
function computeFaultMultipliers(armFraction: number, isTestedArm: boolean, fault: number, margin: number): number[] {
  // Scaled by armFraction × (1−armFraction), moved here from lambda, so that no fraction causes a division by zero.
  const outcome = fault * (isTestedArm ? 1 - armFraction : -armFraction) + margin * armFraction * (1 - armFraction);
  for (let index = 0; index < FAULT_RATIOS.length; index++) {
    const ratio = FAULT_RATIOS[index] as number;
    FAULT_MULTIPLIERS[index] = 1 + (outcome * (ratio - 1)) / (armFraction * ratio + 1 - armFraction);
  }
  return FAULT_MULTIPLIERS;
}
