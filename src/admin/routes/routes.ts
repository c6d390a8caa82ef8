import * as z from "zod";
import { BACKUP_ROUTES } from "./backup.ts";
import { CLUSTER_ROUTES } from "./clusters.ts";
import { CONFIG_ROUTES } from "./config.ts";
import { EXPLAIN_ROUTES } from "./explain.ts";
import { KEY_ROUTES } from "./keys.ts";
import { buildOpenApiDocument } from "./openapi.ts";
import { REPORT_ROUTES } from "./reports.ts";
import { ROLLOUT_ROUTES } from "./rollouts.ts";
import { defineRoute, type Route } from "./route.ts";
import { TENANT_ROUTES } from "./tenants.ts";

export const ROUTES: Route[] = [
  ...CONFIG_ROUTES,
  ...TENANT_ROUTES,
  ...KEY_ROUTES,
  ...CLUSTER_ROUTES,
  ...ROLLOUT_ROUTES,
  ...EXPLAIN_ROUTES,
  ...REPORT_ROUTES,
  ...BACKUP_ROUTES,
  defineRoute({
    id: "getOpenApi",
    method: "get",
    path: "/openapi.json",
    summary: "Read this description",
    response: z.looseObject({ openapi: z.string() }),
    handle: async () => buildOpenApiDocument(ROUTES),
  }),
];
