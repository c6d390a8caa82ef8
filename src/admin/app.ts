import { type Context, Hono } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import * as z from "zod";
import { parseWithSchema } from "../config/check.ts";
import { decodeJson } from "../control/decode-json.ts";
import { toClientError } from "../control/operations.ts";
import { GatewayError, toGatewayError } from "../core/errors.ts";
import type { AppEnv } from "../gateway/http.ts";
import { createResponse, JSON_HEADERS } from "../gateway/http.ts";
import { getApiKey } from "../gateway/request/auth.ts";
import { readBytes } from "./body.ts";
import { ControlClient } from "./control-client.ts";
import { type Route, TextResponse } from "./routes/route.ts";
import { ROUTES } from "./routes/routes.ts";

const MAX_BODY_BYTES = 64 * 1024;
/** Unknown query parameters are rejected: a misspelled `dryRun` must not apply a config. */
const NO_QUERY = z.strictObject({});
const NO_STORE = { "cache-control": "no-store" };

export const admin = new Hono<AppEnv>();

admin.use(async (c, next) => {
  const key = c.env.SLUICE_ADMIN_KEY?.trim();
  if (!key) throw new GatewayError("not-found", "The admin API is off. Set SLUICE_ADMIN_KEY to turn it on.");
  if (!(await timingSafeEqual(key, getApiKey(c.req.raw.headers) ?? "")))
    throw new GatewayError("unauthorized", "Send the admin key as `Authorization: Bearer KEY`.");
  return next();
});

for (const route of ROUTES) {
  // A model's name may contain slashes.
  admin.on(route.method.toUpperCase(), route.path.replace(":model", ":model{.+}"), (c) => handleRoute(c, route));
}

admin.onError((error, c) => {
  const { status, kind, message } = toClientError(error) ?? toGatewayError(error);
  return createResponse(c, status, JSON.stringify({ error: { code: kind, message } }), JSON_HEADERS);
});

async function handleRoute(c: Context<AppEnv>, route: Route): Promise<Response> {
  const request = c.req.raw;
  const query = parseWithSchema(route.query ?? NO_QUERY, c.req.query(), ["query"]);
  const body =
    route.body && parseWithSchema(route.body, decodeJson(await readBytes(request, MAX_BODY_BYTES)), ["body"]);
  const control = new ControlClient(c.env, "admin");
  const context = { env: c.env, executionCtx: c.executionCtx, requestId: c.get("requestId") };
  const result = await route.handle({ ...context, control, request, params: c.req.param(), query, body });
  const status = control.isPending ? 202 : (route.status ?? 200);
  if (result instanceof TextResponse) return createResponse(c, status, result.text, { ...NO_STORE, ...result.headers });
  return createResponse(c, status, JSON.stringify(result), { ...JSON_HEADERS, ...NO_STORE });
}
