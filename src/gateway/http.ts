import type { Context, MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import type { Api } from "../core/api.ts";
import type { GatewayError } from "../core/errors.ts";
import { generateId } from "../core/ids.ts";
import type { Env } from "./env.ts";

export interface AppEnv {
  Bindings: Env;
  Variables: { requestId: string };
}

export type HeaderRecord = Record<string, string>;

export const JSON_HEADERS = { "content-type": "application/json" };
export const STREAM_HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-cache, no-transform",
};

/** Any origin is safe, since browsers never attach an API key automatically. */
const corsForAnyOrigin = cors({ allowMethods: ["GET", "POST"], exposeHeaders: ["*"], maxAge: 86_400 });

export const requestIdAndCors: MiddlewareHandler<AppEnv> = (c, next) => {
  c.set("requestId", generateId("req_"));
  if (!c.req.header("origin")) return next();
  c.header("x-request-id", c.get("requestId"));
  return corsForAnyOrigin(c, next);
};

/** Takes a plain record, since each `Headers` object costs a call into the runtime. */
export function createResponse(c: Context<AppEnv>, status: number, body: BodyInit, headers: HeaderRecord): Response {
  return new Response(body, { status, headers: { ...headers, "x-request-id": c.get("requestId") } });
}

export function createJsonResponse(c: Context<AppEnv>, value: unknown): Response {
  return createResponse(c, 200, JSON.stringify(value), JSON_HEADERS);
}

export function createErrorResponse(c: Context<AppEnv>, api: Api, error: GatewayError, extra?: HeaderRecord): Response {
  const { retryAfterSeconds, shouldRetry } = error.details;
  const headers: HeaderRecord = { ...JSON_HEADERS, ...extra };
  if (retryAfterSeconds !== undefined) headers["retry-after"] = `${retryAfterSeconds}`;
  if (shouldRetry === false || error.kind === "quota-spent") headers["x-should-retry"] = "false";
  return createResponse(c, error.status, JSON.stringify(api.buildErrorBody(error, c.get("requestId"))), headers);
}
