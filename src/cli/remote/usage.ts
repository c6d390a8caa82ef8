import { stringify } from "csv-stringify/sync";
import type { UsagePage, UsageRow } from "../../control/contract/responses.ts";
import { formatNumber, pluralize } from "../../core/format.ts";
import { USAGE_COUNT_FIELDS, type UsageCounts } from "../../tenants/usage-counts.ts";
import { printNotice, printResult } from "../terminal/output.ts";
import { withProgress } from "../terminal/progress.ts";
import { formatTable } from "../terminal/table.ts";
import { colors, escapeStringsDeep } from "../terminal/text.ts";
import { AdminClient } from "./client.ts";
import type { AdminOptions } from "./command.ts";

export interface UsageOptions extends AdminOptions {
  tenant?: string;
  from?: string;
  to?: string;
  by?: string[];
  csv?: boolean;
}

type UsageReport = Omit<UsagePage, "nextCursor">;

const USD_FORMAT = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD", minimumFractionDigits: 4 });

export async function runUsage(options: UsageOptions): Promise<void> {
  const report = await fetchUsageReport(options);
  if (options.csv) {
    const columns = [...report.groupBy, ...USAGE_COUNT_FIELDS];
    console.log(
      stringify(escapeStringsDeep(report.rows), { columns, header: true, escape_formulas: true, eof: false }),
    );
  } else printResult(options, report, formatUsageTable);
  if (report.estimatedRequests > 0)
    printNotice(`Tokens are estimated for ${pluralize(report.estimatedRequests, "request")}.`);
}

/** The API paginates by tenant, so rows with the same labels are summed across pages. */
function fetchUsageReport({ url, tenant, from, to, by }: UsageOptions): Promise<UsageReport> {
  const admin = new AdminClient(url);
  const query = { tenant, from, to, groupBy: by?.join() };
  return withProgress(async (reportProgress) => {
    const rows = new Map<string, UsageRow>();
    let totals: UsageReport | undefined;
    for await (const { nextCursor: _, ...page } of admin.fetchPages<UsagePage>("/usage", query)) {
      // Pin the date range, so that all pages cover the same days even if midnight passes.
      Object.assign(query, { from: page.from, to: page.to });
      totals = addCounts(totals, page);
      for (const row of page.rows) {
        const labels = JSON.stringify(page.groupBy.map((group) => row[group]));
        rows.set(labels, addCounts(rows.get(labels), row));
      }
      reportProgress(`Reading usage: ${pluralize(totals.requests, "request")} so far`);
    }
    const sorted = [...rows].sort(([left], [right]) => (left < right ? -1 : 1));
    return { ...(totals as UsageReport), rows: sorted.map(([, row]) => row) };
  });
}

function addCounts<Total extends UsageCounts>(total: Total | undefined, addend: Total): Total {
  return total
    ? { ...total, ...Object.fromEntries(USAGE_COUNT_FIELDS.map((count) => [count, total[count] + addend[count]])) }
    : addend;
}

function formatUsageTable(report: UsageReport): string {
  const { from, to, groupBy, rows } = report;
  if (rows.length === 0) return `No usage from ${from} to ${to} (UTC).`;
  const lines = rows.map((row) => [...groupBy.map((group) => row[group] ?? ""), ...formatCounts(row)]);
  const total = [...groupBy.map((_, index) => (index === 0 ? "Total" : "")), ...formatCounts(report)].map(colors.bold);
  const headings = [...groupBy, "requests", "prompt", "cached", "completion", "reasoning", "cost"];
  return `Usage from ${from} to ${to} (UTC)\n\n${formatTable(headings, [...lines, total], groupBy.length)}`;
}

function formatCounts(usage: UsageCounts): string[] {
  const { requests, promptTokens, cachedTokens, completionTokens, reasoningTokens, nanoUsd } = usage;
  const counts = [requests, promptTokens, cachedTokens, completionTokens, reasoningTokens];
  return [...counts.map(formatNumber), USD_FORMAT.format(nanoUsd / 1e9)];
}
