import * as z from "zod";
import { configSchema } from "../../config/schema.ts";
import { createPageSchema, logQuerySchema, pageQuerySchema } from "../../control/contract/pages.ts";
import { applyResultSchema, configPageSchema, versionSchema } from "../../control/contract/responses.ts";
import { MAX_CONFIG_BYTES, readBytes } from "../body.ts";
import { defineRoute, type Route } from "./route.ts";

export const CONFIG_ROUTES: Route[] = [
  defineRoute({
    id: "getConfig",
    method: "get",
    path: "/config",
    summary: "Read the active config, or an earlier version, with a page of its tenants",
    query: pageQuerySchema.extend({ version: z.coerce.number().int().nonnegative().optional() }),
    response: configPageSchema,
    handle: ({ control, query }) => control.query("getConfig", query),
  }),
  defineRoute({
    id: "applyConfig",
    method: "put",
    path: "/config",
    summary: "Apply a config, or with `dryRun`, only check it and show what would change",
    query: z.strictObject({
      dryRun: z.stringbool().default(false),
      expectedVersion: z.coerce
        .number()
        .int()
        .nonnegative()
        .optional()
        .describe("Reject with 409 unless this version is active"),
    }),
    rawBody: configSchema,
    response: applyResultSchema,
    handle: async ({ control, query, request }) => {
      const update = { json: await readBytes(request, MAX_CONFIG_BYTES), expectedVersion: query.expectedVersion };
      return query.dryRun ? control.query("dryRunConfig", update) : control.mutate("putConfig", update);
    },
  }),
  defineRoute({
    id: "listConfigVersions",
    method: "get",
    path: "/config/history",
    summary: "List the config's versions, newest first",
    query: logQuerySchema,
    response: createPageSchema(versionSchema),
    handle: ({ control, query }) => control.query("listVersions", query),
  }),
  defineRoute({
    id: "revertConfig",
    method: "post",
    path: "/config/revert",
    summary: "Apply an earlier version again, as a new one",
    body: z.strictObject({ version: z.int().positive() }),
    response: applyResultSchema,
    handle: ({ control, body }) => control.mutate("revertConfig", body.version),
  }),
];
