// Usage reports over tenants' ledgers.
import { stringify } from "csv-stringify/sync";
import pMap from "p-map";
import * as z from "zod";
import { createBadRequestError } from "../core/errors.ts";
import { createEmptyUsage } from "../core/events.ts";
import type { Ledger } from "./ledger.ts";
import { getMonth } from "./rate-limiter.ts";
import { computeUsageCounts, formatDay, USAGE_COUNT_FIELDS, type UsageCounts } from "./usage-counts.ts";

const GROUP_BY_DIMENSIONS = ["tenant", "key", "model", "version", "day"] as const;
const LEDGER_READ_CONCURRENCY = 32;

const daySchema = z.iso.date({ error: "expected a day as YYYY-MM-DD" });
const groupBySchema = z.array(z.enum(GROUP_BY_DIMENSIONS));

export const usageQuerySchema = z.object({
  from: daySchema.optional().describe("The first day, in UTC. By default, the 1st of the month of `to`."),
  to: daySchema.optional().describe("The last day, in UTC, which is included. By default, today."),
  groupBy: z
    .string()
    .transform((list) => [...new Set(list.match(/[^\s,]+/g))])
    .pipe(groupBySchema)
    .prefault("tenant")
    .describe(`The dimensions to group by: any of ${GROUP_BY_DIMENSIONS.join(", ")}, separated by commas.`),
});

const countsSchema = z.object({
  requests: z.int().describe("Requests that a cluster served."),
  estimatedRequests: z.int().describe("Of the requests, those whose tokens the cluster did not count."),
  promptTokens: z.int(),
  cachedTokens: z.int().describe("Of the prompt tokens, those found in the cache."),
  completionTokens: z.int(),
  reasoningTokens: z.int().describe("Of the completion tokens, those spent on reasoning."),
  nanoUsd: z.int().describe("The cost, in billionths of a US dollar."),
}) satisfies z.ZodType<UsageCounts>;

const labelsSchema = z.object({
  tenant: z.string(),
  key: z.string(),
  model: z.string(),
  version: z.string(),
  day: daySchema,
});
const rowSchema = labelsSchema.partial().extend(countsSchema.shape);

export const usageReportSchema = countsSchema.extend({
  from: daySchema,
  to: daySchema,
  groupBy: groupBySchema,
  rows: z.array(rowSchema),
});

type UsageQuery = z.output<typeof usageQuerySchema>;
export type UsageReport = z.output<typeof usageReportSchema>;
type ReportRow = z.output<typeof rowSchema>;

/** Calls each tenant's ledger once. The rows are sorted by `groupBy`. */
export async function readUsage(
  getLedger: (tenantId: string) => DurableObjectStub<Ledger>,
  tenantIds: string[],
  query: UsageQuery,
): Promise<UsageReport> {
  const { groupBy, to = formatDay(Date.now()), from = `${getMonth(to)}-01` } = query;
  if (from > to) throw createBadRequestError("from", `\`from\` (${from}) is after \`to\` (${to}).`);
  const columns = groupBy.filter((group) => group !== "tenant").map((group) => (group === "key" ? "keyId" : group));

  const total = createZeroCounts();
  const rows = new Map<string, ReportRow>();
  const addTenantUsage = async (tenant: string): Promise<void> => {
    for (const { keyId, ...ledgerRow } of await getLedger(tenant).getUsage(from, to, columns)) {
      const values = { ...ledgerRow, tenant, key: keyId };
      const label = Object.fromEntries(groupBy.map((group) => [group, values[group]]));
      const rowKey = JSON.stringify(label);
      const sum = rows.get(rowKey) ?? { ...label, ...createZeroCounts() };
      rows.set(rowKey, sum);
      for (const count of USAGE_COUNT_FIELDS) {
        sum[count] += ledgerRow[count];
        total[count] += ledgerRow[count];
      }
    }
  };
  await pMap(new Set(tenantIds), addTenantUsage, { concurrency: LEDGER_READ_CONCURRENCY });
  return { from, to, groupBy, ...total, rows: [...rows].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, sum]) => sum) };
}

/** A name that a spreadsheet would run as a formula gets a leading apostrophe. */
export function formatUsageCsv({ groupBy, rows }: UsageReport): string {
  return stringify(rows, { columns: [...groupBy, ...USAGE_COUNT_FIELDS], header: true, escape_formulas: true });
}

function createZeroCounts(): UsageCounts {
  return computeUsageCounts(createEmptyUsage(), undefined);
}
