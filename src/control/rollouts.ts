import * as z from "zod";
import { type ConfigIssue, findRolloutIssues, throwIfIssues } from "../config/check.ts";
import { type Catalog, canarySchema, shadowSchema } from "../config/schema.ts";
import { createBadRequestError, GatewayError } from "../core/errors.ts";
import { generateId } from "../core/ids.ts";
import { getOwnProperty } from "../core/json/own-property.ts";
import type { VerdictUpdate } from "../rollouts/control-messages.ts";
import {
  applyExclusions,
  applyVerdict,
  assertVersion,
  createStartTransition,
  getNextTransition,
  getRolloutPlan,
  isOpen,
  overridesStable,
  ROLLOUT_COMMANDS,
  type Rollout,
  type RolloutCommand,
  reconcileRollout,
  type Transition,
} from "../rollouts/state-machine.ts";
import { queueAnalysisSpec } from "./analysis-spec-outbox.ts";
import { writeAuditEntry } from "./audit.ts";
import { getCatalog, incrementRevision } from "./catalog.ts";
import { type RolloutView, rolloutViewSchema } from "./contract/responses.ts";
import type { Database, Transaction } from "./database.ts";
import { findRollout, loadDueRollouts, loadRollouts, putRollout } from "./rollout-store.ts";
import { queueWebhookEvent } from "./webhook.ts";

export const rolloutConditionSchema = z.strictObject({
  version: z.string().optional().describe("The rollout's expected new version. A mismatch returns 409"),
});
type RolloutCondition = z.output<typeof rolloutConditionSchema>;

export const newRolloutSchema = rolloutConditionSchema.extend({
  canary: canarySchema.optional(),
  shadow: shadowSchema.optional(),
});

/** The audit log's actor for automatic transitions. */
export const ANALYZER_ACTOR = "judge";

function toRolloutView(rollout: Rollout): RolloutView {
  return rolloutViewSchema.parse({ ...rollout, version: rollout.plan.version });
}

function requireRollout(db: Database, model: string): Rollout {
  const rollout = findRollout(db, model);
  if (rollout) return rollout;
  const others = loadRollouts(db).map((other) => JSON.stringify(other.model));
  const hint = others.length > 0 ? ` Models that have one: ${others.join(", ")}.` : "";
  throw new GatewayError("not-found", `There is no rollout of a model ${JSON.stringify(model)}.${hint}`);
}

export function listRollouts(db: Database): RolloutView[] {
  return loadRollouts(db).map(toRolloutView);
}

export function getRollout(db: Database, model: string): RolloutView {
  return toRolloutView(requireRollout(db, model));
}

/** Stores a transition, and propagates it to the snapshot, the analyzer, the audit log and the webhook. */
function commitTransition(tx: Transaction, { event, rollout }: Transition): void {
  const [action, view] = [`rollout.${event}`, toRolloutView(rollout)];
  putRollout(tx, rollout);
  incrementRevision(tx);
  queueAnalysisSpec(tx, rollout);
  writeAuditEntry(tx, action, rollout.model, view);
  queueWebhookEvent(tx, action, { ...view, actor: tx.actor });
}

/** Stores `rollout`, and commits the transition that its verdict requires, if any. */
function storeAndAdvanceRollout(tx: Transaction, rollout: Rollout): void {
  const transition = getNextTransition(rollout, tx.now);
  if (transition) commitTransition({ ...tx, actor: ANALYZER_ACTOR }, transition);
  else putRollout(tx, rollout);
}

function createRollout(tx: Transaction, target: Pick<Rollout, "model" | "stable" | "plan" | "reason">): void {
  commitTransition(tx, createStartTransition({ id: generateId("rollout_"), ...target }, tx.now));
}

export function startRollout(
  tx: Transaction,
  { model, version, canary, shadow }: z.output<typeof newRolloutSchema> & { model: string },
): RolloutView {
  const config = getOwnProperty(getCatalog(tx).models, model);
  if (!config) throw new GatewayError("not-found", `There is no model ${JSON.stringify(model)}.`);
  throwIfIssues([...findRolloutIssues(["body"], { ...config, canary, shadow })]);
  const last = findRollout(tx, model);
  if (last && isOpen(last))
    throw new GatewayError("conflict", `The rollout of "${last.plan.version}" is ${last.state}. End that one first.`);
  if (last && overridesStable(last)) throw new GatewayError("conflict", describeActivePromotion(last));
  const plan = getRolloutPlan({ canary, shadow }) ?? (last && !last.isRetired ? last.plan : getRolloutPlan(config));
  if (!plan)
    throw createBadRequestError(
      undefined,
      "body: there is no rollout to start again, so give a `canary` or a `shadow`",
    );
  assertVersion(plan, version);
  createRollout(tx, { model, stable: config.stable, plan, reason: "started by an operator" });
  return getRollout(tx, model);
}

export function runRolloutCommand(
  tx: Transaction,
  { model, command, version }: RolloutCondition & { model: string; command: RolloutCommand },
): RolloutView {
  const rollout = requireRollout(tx, model);
  assertVersion(rollout.plan, version);
  const transition = ROLLOUT_COMMANDS[command](rollout, tx.now);
  if (transition) {
    commitTransition(tx, transition);
    storeAndAdvanceRollout(tx, transition.rollout);
  }
  return getRollout(tx, model);
}

export function applyVerdictUpdate(tx: Transaction, update: VerdictUpdate): void {
  const rollout = findRollout(tx, update.model);
  if (rollout?.id !== update.rolloutId) return;
  const exclusion = applyExclusions(rollout, update, tx.now);
  if (exclusion) commitTransition(tx, exclusion);
  storeAndAdvanceRollout(tx, applyVerdict(exclusion?.rollout ?? rollout, update));
}

export function advanceDueRollouts(tx: Transaction): void {
  for (const rollout of loadDueRollouts(tx)) storeAndAdvanceRollout(tx, rollout);
}

export function reconcileRollouts(tx: Transaction, before: Catalog, after: Catalog): void {
  for (const model of new Set([...Object.keys(before.models), ...Object.keys(after.models)])) {
    const [oldConfig, newConfig] = [getOwnProperty(before.models, model), getOwnProperty(after.models, model)];
    const { current, next } = reconcileRollout(findRollout(tx, model), oldConfig, newConfig, tx.now);
    if (current?.event) commitTransition(tx, { ...current, event: current.event });
    else if (current) storeAndAdvanceRollout(tx, current.rollout);
    if (next) createRollout(tx, { model, ...next, reason: "declared in the config" });
  }
}

function describeActivePromotion({ plan, stable }: Rollout): string {
  return `"${plan.version}" was promoted and serves in place of "${stable}". Set \`stable\` to it, or roll it back first.`;
}

/** Reports the models whose traffic `after` would silently return to the version that a promotion replaced. */
export function* findPromotionIssues(db: Database, before: Catalog, after: Catalog): Iterable<ConfigIssue> {
  for (const rollout of loadRollouts(db).filter(overridesStable)) {
    const model = getOwnProperty(after.models, rollout.model);
    if (model?.stable !== rollout.stable) continue;
    const { current } = reconcileRollout(
      rollout,
      getOwnProperty(before.models, rollout.model),
      model,
      rollout.changedAt,
    );
    if (current?.rollout.isRetired)
      yield { path: ["models", rollout.model, "stable"], message: describeActivePromotion(rollout) };
  }
}
