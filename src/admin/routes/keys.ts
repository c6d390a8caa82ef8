import { createPageSchema, pageQuerySchema } from "../../control/contract/pages.ts";
import { keySchema, mintedKeySchema } from "../../control/contract/responses.ts";
import { expirySchema, newKeySchema } from "../../control/keys.ts";
import { defineRoute, type Route } from "./route.ts";

export const KEY_ROUTES: Route[] = [
  defineRoute({
    id: "listKeys",
    method: "get",
    path: "/tenants/:id/keys",
    summary: "List a tenant's keys",
    query: pageQuerySchema,
    response: createPageSchema(keySchema),
    handle: ({ control, params, query }) => control.query("listKeys", { tenant: params.id, ...query }),
  }),
  defineRoute({
    id: "mintKey",
    method: "post",
    path: "/tenants/:id/keys",
    summary: "Mint a key, which is shown only in this response",
    body: newKeySchema,
    response: mintedKeySchema,
    status: 201,
    handle: ({ control, params, body }) => control.mutate("mintKey", { tenant: params.id, ...body }),
  }),
  defineRoute({
    id: "expireKey",
    method: "patch",
    path: "/tenants/:id/keys/:keyId",
    summary: "Set when a key expires",
    body: expirySchema,
    response: keySchema,
    handle: ({ control, params, body }) =>
      control.mutate("expireKey", { tenant: params.id, key: params.keyId, ...body }),
  }),
  defineRoute({
    id: "revokeKey",
    method: "delete",
    path: "/tenants/:id/keys/:keyId",
    summary: "Revoke a key permanently",
    response: keySchema,
    handle: ({ control, params }) => control.mutate("revokeKey", { tenant: params.id, key: params.keyId }),
  }),
];
