import type { Context } from "hono";
import type { Limits } from "../../config/schema.ts";
import type { Api } from "../../core/api.ts";
import { toGatewayError } from "../../core/errors.ts";
import { formatServerTiming, parseTraceparent } from "../../telemetry/headers.ts";
import { RequestAccounting } from "../../tenants/client/request-accounting.ts";
import { type AppEnv, createErrorResponse, createResponse, type HeaderRecord } from "../http.ts";
import { isolate } from "../isolate.ts";
import { MemoryReservation } from "../memory/reservation.ts";
import type { ActiveRequest } from "../request/active-request.ts";
import { type AuthContext, authenticateRequest } from "../request/auth.ts";
import { checkLimits } from "../request/check-limits.ts";
import { VERSION_HEADER } from "../request/resolve-model.ts";
import { withRequestRecord } from "./with-request-record.ts";

interface TenantRoute {
  api: Api;
  /** The `api` field of its log lines. */
  name: string;
  /** Those of the tenant's limits that apply to the route. */
  getLimits(auth: AuthContext): Limits | undefined;
}

/** An authenticated request that passed the early limit check. */
interface TenantRequest {
  request: ActiveRequest;
  auth: AuthContext;
  memory: MemoryReservation;
  accounting: RequestAccounting;
  /** Responds with the status 200. The handler keeps running while `body` streams. */
  sendResponse(body: string | ReadableStream, headers: HeaderRecord): void;
}

/** The steps that every tenant route starts with. An error before `sendResponse` becomes the API's HTTP error. */
export function serveTenantRequest(
  c: Context<AppEnv>,
  { api, name, getLimits }: TenantRoute,
  handle: (tenantRequest: TenantRequest) => Promise<void>,
): Promise<Response> {
  return new Promise((resolve) => {
    void withRequestRecord(c, c.get("requestId"), name, async (request) => {
      const { labels } = request;
      const sendResponse: TenantRequest["sendResponse"] = (body, headers) => {
        request.status = 200;
        resolve(createResponse(c, 200, body, buildHeaders(request, api, headers)));
      };
      try {
        const { headers } = c.req.raw;
        labels.traceparent = parseTraceparent(headers.get("traceparent"));
        const auth = await authenticateRequest(c, headers);
        const { key, config } = auth;
        labels.tenant = key.tenant.id;
        labels.keyId = key.keyId;

        const accounting = new RequestAccounting(c, isolate.ledgers, key, getLimits(auth));
        const memory = new MemoryReservation(isolate.memory, config.snapshot.maxBodyBytes, key.tenant.id);
        request.accounting = accounting;
        request.memory = memory;
        if (accounting.hasLimits) await checkLimits(c.req.raw, auth, accounting);
        await handle({ request, auth, memory, accounting, sendResponse });
      } catch (thrown) {
        const error = toGatewayError(thrown);
        if (request.status === undefined) resolve(createErrorResponse(c, api, error, buildHeaders(request, api)));
        throw error;
      }
    });
  });
}

function buildHeaders(request: ActiveRequest, api: Api, base?: HeaderRecord): HeaderRecord {
  const attempt = request.attempts.at(-1);
  const headers: HeaderRecord = {
    ...base,
    ...request.accounting?.headers,
    "server-timing": formatServerTiming(request.startedAt, attempt),
  };
  if (api.requestIdHeader) headers[api.requestIdHeader] = request.id;
  if (attempt) headers[VERSION_HEADER] = encodeURI(attempt.version);
  return headers;
}
