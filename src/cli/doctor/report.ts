import { formatNumber } from "../../core/format.ts";

/** `unknown` means that the check ran but was inconclusive. */
type Verdict = "ok" | "warning" | "failed" | "unknown";

export interface CheckResult {
  verdict: Verdict;
  detail: string;
  /** The flag or config key to change. */
  fix?: string;
}

export interface Finding extends CheckResult {
  check: string;
}

/** What a cluster reports about itself. Unreported fields are undefined. */
export interface ClusterIdentity {
  engine?: string;
  version?: string;
  router?: string;
  model?: string;
  contextLength?: number;
  frames?: string;
}

/** The findings for one cluster and one family. */
export interface ClusterReport {
  cluster: string;
  origin: string;
  transport: string;
  family?: string;
  /** The versions served, as `model/version`. */
  serves: string[];
  identity: ClusterIdentity;
  findings: Finding[];
}

export const createOkResult = (detail: string): CheckResult => ({ verdict: "ok", detail });
export const createWarningResult = (detail: string, fix: string): CheckResult => ({ verdict: "warning", detail, fix });
export const createFailedResult = (detail: string, fix: string): CheckResult => ({ verdict: "failed", detail, fix });
export const createUnknownResult = (detail: string, fix?: string): CheckResult => ({ verdict: "unknown", detail, fix });

function countFindings(reports: ClusterReport[], verdict: Verdict): number {
  return reports.flatMap(({ findings }) => findings).filter((finding) => finding.verdict === verdict).length;
}

export function getExitCode(reports: ClusterReport[]): number {
  if (countFindings(reports, "failed") > 0) return 1;
  return countFindings(reports, "unknown") > 0 ? 2 : 0;
}

export function formatDoctorReport(reports: ClusterReport[]): string {
  const verdicts: Verdict[] = ["ok", "warning", "failed", "unknown"];
  const totals = verdicts.map((verdict) => `${countFindings(reports, verdict)} ${verdict}`).join(", ");
  return [...reports.map(formatClusterReport), `Checks: ${totals}.`].join("\n\n");
}

function formatClusterReport({
  cluster,
  origin,
  transport,
  family,
  serves,
  identity,
  findings,
}: ClusterReport): string {
  const role = family ? `${serves.join(", ")} as ${family}` : "no version";
  const lines = [`${cluster} (${origin}, transport ${transport}) serves ${role}`, formatIdentity(identity)];
  for (const { verdict, check, detail, fix } of findings) {
    lines.push(`${verdict.padEnd(9)}${check.padEnd(17)}${detail}`);
    if (fix) lines.push(`${"Fix: ".padStart(26)}${fix}`);
  }
  return lines.filter(Boolean).join("\n  ");
}

function formatIdentity({ engine, version, router, model, contextLength, frames }: ClusterIdentity): string {
  const parts = [
    engine && `${engine} ${version ?? "of unknown version"}`,
    router && `behind ${router}`,
    model && `model ${model}`,
    contextLength && `context of ${formatNumber(contextLength)} tokens`,
    frames && `${frames} frames`,
  ];
  return parts.filter(Boolean).join(", ");
}
