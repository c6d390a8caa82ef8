import type { RolloutDetails, RolloutView } from "../../control/contract/responses.ts";
import { formatNumber } from "../../core/format.ts";
import type { Summary } from "../../rollouts/arm-stats.ts";
import { formatPercent } from "../../rollouts/reasons.ts";
import { formatKeyValues, formatTable } from "../terminal/table.ts";
import { colors, formatTimestamp } from "../terminal/text.ts";

type ArmSummary = Summary["canary"];

const STATE_COLORS = { running: colors.cyan, paused: colors.yellow, promoted: colors.green, "rolled-back": colors.red };

function formatState({ state }: RolloutView): string {
  return STATE_COLORS[state](state);
}

function formatBounds({ lower, upper }: ArmSummary): string {
  return `${formatPercent(lower)}–${formatPercent(upper)}`;
}

export function formatRolloutTable(rollouts: RolloutView[]): string {
  const rows = rollouts.map((rollout) => {
    const { model, plan, stable, version, percent, changedAt, reason } = rollout;
    return [model, plan.kind, stable, version, formatState(rollout), `${percent}%`, formatTimestamp(changedAt), reason];
  });
  return formatTable(["model", "kind", "stable", "new", "state", "traffic", "changed", "reason"], rows);
}

export function formatRolloutDetails(rollout: RolloutView & Partial<RolloutDetails>): string {
  const { model, plan, version, stable, percent, reason, ruling } = rollout;
  const formatStep = (trafficPercent: number): string =>
    trafficPercent === percent ? colors.bold(`[${trafficPercent}%]`) : `${trafficPercent}%`;
  return formatKeyValues({
    model: colors.bold(model),
    [plan.kind]: `${version}, against ${stable}`,
    state: `${formatState(rollout)} at ${percent}%`,
    steps:
      plan.kind === "canary" ? `${[...plan.steps, 100].map(formatStep).join(" → ")}, promotion ${plan.promote}` : "",
    finding: ruling?.finding,
    reason,
    "moved to stable": rollout.excludedTenants
      .map((exclusion) => `${exclusion.tenant} (${exclusion.reason})`)
      .join("; "),
  });
}

/** Formats the rollout's details, and both arms' statistics for the current step. */
export function formatRolloutStatus(record: RolloutDetails): string {
  const { summary, plan, stable, version } = record;
  const formatMetric = (value: number | null, unit = ""): string =>
    value === null ? "-" : formatNumber(Math.round(value)) + unit;
  const formatArmRow = (name: string, arm: ArmSummary): string[] => [
    name,
    formatNumber(arm.conversations),
    arm.conversations > 0 ? formatPercent(arm.rate) : "-",
    formatBounds(arm),
    formatMetric(arm.firstTokenMs, " ms"),
    formatMetric(arm.tokensPerSecond),
  ];
  const arms = formatTable(
    ["arm", "conversations", "error rate", "95% bounds", "first token", "tokens/s"],
    [formatArmRow(`stable ${stable}`, summary.stable), formatArmRow(`${plan.kind} ${version}`, summary.canary)],
    1,
  );
  return `${formatRolloutDetails(record)}\n\n${arms}`;
}

/** Formats the rollout as one line, for output that is not a TTY. */
export function formatRolloutLine({
  state,
  percent: trafficPercent,
  plan,
  summary,
  reason,
  excludedTenants,
}: RolloutDetails): string {
  const formatArm = (arm: ArmSummary): string =>
    `${arm.faulty}/${arm.conversations} with errors (${formatBounds(arm)})`;
  const exclusions = excludedTenants.map(({ tenant }) => `  moved to stable: ${tenant}`).join("");
  return `${state} at ${trafficPercent}%  stable ${formatArm(summary.stable)}  ${plan.kind} ${formatArm(summary.canary)}  ${reason}${exclusions}`;
}
