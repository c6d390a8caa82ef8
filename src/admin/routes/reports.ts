import * as z from "zod";
import { createPageQuerySchema, createPageSchema, cursorSchema, logQuerySchema } from "../../control/contract/pages.ts";
import { auditEntrySchema, type UsagePage } from "../../control/contract/responses.ts";
import { flushQueues, isolate } from "../../gateway/isolate.ts";
import { formatUsageCsv, readUsage, usageQuerySchema, usageReportSchema } from "../../tenants/usage-report.ts";
import { defineRoute, type Route, TextResponse } from "./route.ts";

const CSV = "text/csv; charset=utf-8";
const PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8";
/** Each tenant in a report costs one RPC to its ledger. */
const MAX_TENANTS_IN_REPORT = 100;

export const REPORT_ROUTES: Route[] = [
  defineRoute({
    id: "listAudit",
    method: "get",
    path: "/audit",
    summary: "List every change, newest first",
    query: logQuerySchema,
    response: createPageSchema(auditEntrySchema),
    handle: ({ control, query }) => control.query("listAudit", query),
  }),
  defineRoute({
    id: "getUsage",
    method: "get",
    path: "/usage",
    summary: "Read the usage of one tenant, or of a page of all that ever existed",
    query: usageQuerySchema
      .safeExtend({
        tenant: z.string().optional(),
        format: z.enum(["json", "csv"]).default("json"),
        ...createPageQuerySchema(MAX_TENANTS_IN_REPORT).shape,
      })
      .strict(),
    response: usageReportSchema.extend({ nextCursor: cursorSchema }) satisfies z.ZodType<UsagePage>,
    textType: CSV,
    handle: async ({ control, env, query }) => {
      await flushQueues(env);
      const { items, nextCursor } = await control.query("listLedgers", query);
      const hints = await control.query("getLocationHints", items);
      const report = await readUsage((id) => env.LEDGERS.getByName(id, { locationHint: hints.get(id) }), items, query);
      if (query.format === "json") return { ...report, nextCursor };
      const cursorHeaders: Record<string, string> =
        nextCursor === null ? {} : { "x-next-cursor": encodeURIComponent(nextCursor) };
      return new TextResponse(formatUsageCsv(report), { "content-type": CSV, ...cursorHeaders });
    },
  }),
  defineRoute({
    id: "getMetrics",
    method: "get",
    path: "/metrics",
    summary: "Read the metrics, for Prometheus",
    textType: PROMETHEUS,
    handle: async ({ env }) =>
      new TextResponse(await isolate.telemetry.scrapeMetrics(env), { "content-type": PROMETHEUS }),
  }),
];
