import * as z from "zod";
import { createPageSchema, pageQuerySchema } from "../../control/contract/pages.ts";
import { tenantSchema } from "../../control/contract/responses.ts";
import { newTenantSchema } from "../../control/tenants.ts";
import { defineRoute, type Route } from "./route.ts";

export const TENANT_ROUTES: Route[] = [
  defineRoute({
    id: "listTenants",
    method: "get",
    path: "/tenants",
    summary: "List tenants by id",
    query: pageQuerySchema,
    response: createPageSchema(tenantSchema),
    handle: ({ control, query }) => control.query("listTenants", query),
  }),
  defineRoute({
    id: "createTenant",
    method: "post",
    path: "/tenants",
    summary: "Create a tenant",
    body: newTenantSchema,
    response: tenantSchema,
    status: 201,
    handle: ({ control, body }) => control.mutate("createTenant", body),
  }),
  defineRoute({
    id: "getTenant",
    method: "get",
    path: "/tenants/:id",
    summary: "Read a tenant",
    response: tenantSchema,
    handle: ({ control, params }) => control.query("getTenant", params.id),
  }),
  defineRoute({
    id: "changeTenant",
    method: "patch",
    path: "/tenants/:id",
    summary: "Change the policy of a tenant that the admin API created",
    body: z.strictObject({
      policy: z
        .record(z.string(), z.unknown())
        .describe('A JSON Merge Patch: objects merge, and null removes. A limit may also be "default"'),
    }),
    response: tenantSchema,
    handle: ({ control, params, body }) => control.mutate("changeTenant", { id: params.id, patch: body.policy }),
  }),
  defineRoute({
    id: "deleteTenant",
    method: "delete",
    path: "/tenants/:id",
    summary: "Delete a tenant that the admin API created, and revoke its keys",
    response: tenantSchema,
    handle: ({ control, params }) => control.mutate("deleteTenant", params.id),
  }),
  defineRoute({
    id: "suspendTenant",
    method: "post",
    path: "/tenants/:id/suspend",
    summary: "Reject all of a tenant's keys",
    response: tenantSchema,
    handle: ({ control, params }) => control.mutate("setSuspended", { ...params, suspended: true }),
  }),
  defineRoute({
    id: "resumeTenant",
    method: "post",
    path: "/tenants/:id/resume",
    summary: "End a suspension",
    response: tenantSchema,
    handle: ({ control, params }) => control.mutate("setSuspended", { ...params, suspended: false }),
  }),
];
