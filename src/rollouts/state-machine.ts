// The rollout state machine. Pure: each function takes the time as ISO 8601. `Rollout` is stored, so its field names are fixed.
import * as z from "zod";
import { canarySchema, type ModelConfig, shadowSchema } from "../config/schema.ts";
import type { LiveRollout } from "../config/snapshot.ts";
import { GatewayError } from "../core/errors.ts";
import type { Exclusion, Verdict } from "./analysis-results.ts";
import type { VerdictUpdate } from "./control-messages.ts";

const planSchema = z.discriminatedUnion("kind", [
  canarySchema.extend({ kind: z.literal("canary") }),
  shadowSchema.extend({ kind: z.literal("shadow") }),
]);
type RolloutPlan = z.output<typeof planSchema>;

export const rolloutSchema = z.object({
  id: z.string(),
  model: z.string(),
  stable: z.string().describe("The version that it is compared with"),
  plan: planSchema,
  state: z.enum(["running", "paused", "promoted", "rolled-back"]),
  percent: z.number().describe("The new version's percentage of conversations: 100 once promoted, 0 once rolled back"),
  reason: z.string(),
  startedAt: z.iso.datetime(),
  stepStartedAt: z.iso.datetime(),
  changedAt: z.iso.datetime(),
});

export interface Rollout extends z.output<typeof rolloutSchema> {
  /** Incremented on each change of `percent`. */
  step: number;
  /** The latest verdict for this step. */
  ruling?: Verdict;
  /** The `serial` of the verdict update that set `ruling`. */
  lastReport: number;
  /** The config no longer declares this rollout, so it is kept only as history. */
  isRetired?: boolean;
  /** Tenants that the analysis moved to the stable version. */
  excludedTenants?: Exclusion[];
}

export interface Transition {
  event: "start" | "step" | "replan" | "exclude" | "pause" | "resume" | "promote" | "rollback";
  rollout: Rollout;
}

type RolloutTarget = Pick<Rollout, "stable" | "plan">;

export function getRolloutPlan({ canary, shadow }: Pick<ModelConfig, "canary" | "shadow">): RolloutPlan | undefined {
  if (canary) return { kind: "canary", ...canary };
  return shadow && { kind: "shadow", ...shadow };
}

export function isOpen({ state }: Rollout): boolean {
  return state === "running" || state === "paused";
}

/** Whether all traffic goes to the new version, although `stable` still names the old one. */
export function overridesStable({ state, isRetired }: Rollout): boolean {
  return state === "promoted" && !isRetired;
}

export function toLiveRollout(rollout: Rollout): LiveRollout | undefined {
  if (!isOpen(rollout) && !overridesStable(rollout)) return undefined;
  const { id, plan, percent, state } = rollout;
  const excludedTenantIds = rollout.excludedTenants?.map(({ tenant }) => tenant);
  return { id, kind: plan.kind, version: plan.version, percent, isPromoted: state === "promoted", excludedTenantIds };
}

function getStepPercents(plan: RolloutPlan): number[] {
  return plan.kind === "canary" ? plan.steps : [plan.percent];
}

function createTransition(
  event: Transition["event"],
  rollout: Rollout,
  changes: Partial<Rollout>,
  now: string,
): Transition {
  return { event, rollout: { ...rollout, ...changes, changedAt: now } };
}

function buildStepChanges({ step }: Rollout, percent: number, now: string): Partial<Rollout> {
  return { percent, step: step + 1, stepStartedAt: now, ruling: undefined };
}

function createPromotion(rollout: Rollout, reason: string, now: string): Transition {
  return createTransition("promote", rollout, { state: "promoted", percent: 100, reason }, now);
}

function createRollback(rollout: Rollout, reason: string, now: string): Transition {
  return createTransition("rollback", rollout, { state: "rolled-back", percent: 0, reason }, now);
}

export function createStartTransition(
  target: RolloutTarget & Pick<Rollout, "id" | "model" | "reason">,
  now: string,
): Transition {
  const percent = getStepPercents(target.plan)[0] as number;
  const times = { startedAt: now, stepStartedAt: now, changedAt: now };
  return { event: "start", rollout: { ...target, state: "running", percent, step: 0, lastReport: 0, ...times } };
}

/** The time at which the rollout advances without further samples, if it does. */
export function getAdvanceTime({ plan, state, ruling, stepStartedAt }: Rollout): number | undefined {
  if (plan.kind !== "canary" || state !== "running" || ruling?.finding !== "no-worse") return undefined;
  return Date.parse(stepStartedAt) + Math.ceil(plan.stepSeconds * 1000);
}

/** The transition that the verdict and `now` require, or undefined to stay at this step. */
export function getNextTransition(rollout: Rollout, now: string): Transition | undefined {
  const { plan, ruling } = rollout;
  if (!ruling || !isOpen(rollout)) return undefined;
  const { finding, reason } = ruling;
  if (finding === "worse") return createRollback(rollout, reason, now);
  if (plan.kind !== "canary" || Date.parse(now) < (getAdvanceTime(rollout) ?? Infinity)) return undefined;
  const next = plan.steps.find((percent) => percent > rollout.percent);
  if (next !== undefined)
    return createTransition("step", rollout, { ...buildStepChanges(rollout, next, now), reason }, now);
  if (plan.promote === "auto") return createPromotion(rollout, reason, now);
  return createTransition("pause", rollout, { state: "paused", reason: `waiting to be promoted: ${reason}` }, now);
}

/** A verdict from an earlier step is ignored, unless its finding is "worse". */
export function applyVerdict(rollout: Rollout, { serial, step, ruling }: VerdictUpdate): Rollout {
  const isApplicable = serial > rollout.lastReport && (step === rollout.step || ruling.finding === "worse");
  return isApplicable ? { ...rollout, ruling, lastReport: serial } : rollout;
}

/** An exclusion holds at every step, so a late update counts too. */
export function applyExclusions(
  rollout: Rollout,
  { excludedTenants = [] }: VerdictUpdate,
  now: string,
): Transition | undefined {
  const added = excludedTenants[rollout.excludedTenants?.length ?? 0];
  if (!added || !toLiveRollout(rollout)) return undefined;
  // In any other state, `reason` explains that state.
  const reason =
    rollout.state === "running" ? `moved tenant ${JSON.stringify(added.tenant)} to stable` : rollout.reason;
  return createTransition("exclude", rollout, { excludedTenants, reason }, now);
}

/** Throws a conflict unless `expectedVersion` is undefined or the version of `plan`. */
export function assertVersion(plan: RolloutPlan, expectedVersion: string | undefined): void {
  if (expectedVersion === undefined || expectedVersion === plan.version) return;
  const [actual, expected] = [plan.version, expectedVersion].map((version) => JSON.stringify(version));
  throw createConflictError(
    `The rollout is of version ${actual}, not the expected version ${expected}. Nothing was changed.`,
  );
}

function createConflictError(message: string): GatewayError {
  return new GatewayError("conflict", message);
}

function assertOpen(rollout: Rollout): void {
  if (!isOpen(rollout)) throw createConflictError(`The rollout has ended: it is ${rollout.state}.`);
}

/** Operator commands. Each returns undefined if the rollout is already in the requested state. */
export const ROLLOUT_COMMANDS = {
  pause(rollout: Rollout, now: string): Transition | undefined {
    assertOpen(rollout);
    if (rollout.state === "paused") return undefined;
    return createTransition("pause", rollout, { state: "paused", reason: "paused by an operator" }, now);
  },
  resume(rollout: Rollout, now: string): Transition | undefined {
    assertOpen(rollout);
    if (rollout.state === "running") return undefined;
    const resumed = createTransition("resume", rollout, { state: "running", reason: "resumed by an operator" }, now);
    if (getNextTransition(resumed.rollout, now)?.event !== "pause") return resumed;
    throw createConflictError("The canary has passed its last step. Promote it, or roll it back.");
  },
  promote(rollout: Rollout, now: string): Transition | undefined {
    if (rollout.state === "promoted") return undefined;
    assertOpen(rollout);
    if (rollout.plan.kind === "shadow")
      throw createConflictError("A shadow is never promoted. End it, and start a canary.");
    return createPromotion(rollout, "promoted by an operator", now);
  },
  rollback(rollout: Rollout, now: string): Transition | undefined {
    if (rollout.state === "rolled-back") return undefined;
    if (rollout.isRetired)
      throw createConflictError("The config has changed since the promotion. Set `stable` there instead.");
    return createRollback(rollout, "rolled back by an operator", now);
  },
};
export type RolloutCommand = keyof typeof ROLLOUT_COMMANDS;

function getDeclaredTarget(model: ModelConfig | undefined): RolloutTarget | undefined {
  const plan = model && getRolloutPlan(model);
  return plan && { stable: model.stable, plan };
}

function isSameTarget(left: RolloutTarget | undefined, right: RolloutTarget | undefined): boolean {
  return (
    left?.stable === right?.stable && left?.plan.kind === right?.plan.kind && left?.plan.version === right?.plan.version
  );
}

/** The effect of a change to a model's config on its rollout. */
interface ReconcileResult {
  /** The existing rollout after the change, with an `event` if it made a transition. */
  current?: { event?: Transition["event"]; rollout: Rollout };
  /** The rollout to start next. */
  next?: RolloutTarget;
}

/** Acts only on differences between `before` and `after`, so reapplying a config undoes no verdict or command. */
export function reconcileRollout(
  rollout: Rollout | undefined,
  before: ModelConfig | undefined,
  after: ModelConfig | undefined,
  now: string,
): ReconcileResult {
  const [previous, declared] = [getDeclaredTarget(before), getDeclaredTarget(after)];
  const next = isSameTarget(previous, declared) ? undefined : declared;
  if (!rollout || rollout.isRetired) return { next };
  if (declared && isSameTarget(rollout, declared)) {
    const isEdited = JSON.stringify(previous) !== JSON.stringify(declared);
    return isEdited ? { current: applyPlanChange(rollout, declared.plan, now) } : {};
  }
  const isPossible = after?.stable === rollout.stable && Object.hasOwn(after.versions, rollout.plan.version);
  const isWithdrawn = isOpen(rollout) && isSameTarget(rollout, previous);
  if (isPossible && !isWithdrawn && !next) return {};
  return { current: retireRollout(rollout, after, now), next };
}

/** Keeps `percent` if it is still a step. Otherwise uses the next lower step, or the first. */
function applyPlanChange(rollout: Rollout, plan: RolloutPlan, now: string): ReconcileResult["current"] {
  if (!isOpen(rollout)) return { rollout: { ...rollout, plan } };
  const percents = getStepPercents(plan);
  const percent = percents.findLast((stepPercent) => stepPercent <= rollout.percent) ?? (percents[0] as number);
  if (percent === rollout.percent) return { rollout: { ...rollout, plan } };
  return createTransition(
    "replan",
    rollout,
    { plan, ...buildStepChanges(rollout, percent, now), reason: "the config changed its traffic percentage" },
    now,
  );
}

function retireRollout(rollout: Rollout, model: ModelConfig | undefined, now: string): ReconcileResult["current"] {
  const retired = { ...rollout, isRetired: true };
  if (!isOpen(rollout)) return { rollout: retired };
  return rollout.plan.kind === "canary" && model?.stable === rollout.plan.version
    ? createPromotion(retired, "the config made it the stable version", now)
    : createRollback(retired, "ended by a change to the config", now);
}
