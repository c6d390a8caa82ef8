import { GatewayError } from "../../core/errors.ts";
import { ActiveConfig } from "../../gateway/active-config.ts";
import { handlePlayground } from "../../gateway/handlers/playground.ts";
import { STREAM_HEADERS } from "../../gateway/http.ts";
import { isolate } from "../../gateway/isolate.ts";
import { ConversationHandle } from "../../gateway/request/conversation-handle.ts";
import { parseBody, readBody } from "../../gateway/request/read-body.ts";
import { getClientLocation } from "../../gateway/request/request-context.ts";
import type { Tenant } from "../../tenants/keys.ts";
import type { ControlClient } from "../control-client.ts";
import {
  buildExplanation,
  explainRequestSchema,
  explanationSchema,
  parseExplainRequest,
  type ResolvedRequest,
  resolveRequest,
  UNRESTRICTED_TENANT,
} from "../explain.ts";
import { defineRoute, type Route, type RouteContext, TextResponse } from "./route.ts";

/** The allowance for the fields that wrap the client's body. */
const MAX_WRAPPER_BYTES = 64 * 1024;

async function loadTenant(control: ControlClient, id: string | undefined): Promise<Tenant> {
  if (id === undefined) return UNRESTRICTED_TENANT;
  const { policy, suspended } = await control.query("getTenant", id);
  if (suspended) throw new GatewayError("forbidden", `The tenant ${JSON.stringify(id)} is suspended.`);
  return { ...policy, id };
}

async function readAndResolveRequest(
  context: RouteContext<string, unknown, unknown>,
): Promise<ResolvedRequest & { config: ActiveConfig }> {
  const { control, request } = context;
  const config = await ActiveConfig.load(context);
  const { snapshot } = config;
  const explainRequest = parseExplainRequest(
    parseBody(await readBody(request, snapshot.maxBodyBytes + MAX_WRAPPER_BYTES)),
  );
  const tenant = await loadTenant(control, explainRequest.tenant);
  return { ...resolveRequest(snapshot, tenant, explainRequest, () => getClientLocation(request)), config };
}

export const EXPLAIN_ROUTES: Route[] = [
  defineRoute({
    id: "explainRequest",
    method: "post",
    path: "/explain",
    summary: "Show a request's route, prompt and grammar, without sending it",
    rawBody: explainRequestSchema,
    response: explanationSchema,
    isReadOnly: true,
    handle: async (context) => buildExplanation(await readAndResolveRequest(context)),
  }),
  defineRoute({
    id: "playRequest",
    method: "post",
    path: "/playground",
    summary: "Run a request without billing it, and stream its prompt, raw output and events",
    rawBody: explainRequestSchema,
    textType: STREAM_HEADERS["content-type"],
    isReadOnly: true,
    handle: async (context) => {
      isolate.lifecycle.assertReady(context.env);
      const resolved = await readAndResolveRequest(context);
      const { conversation, ...target } = resolved;
      const body = await handlePlayground(context, {
        requestId: context.requestId,
        client: context.request,
        target,
        conversation: new ConversationHandle(conversation),
        firstEvent: { type: "prompt", ...buildExplanation(resolved) },
      });
      return new TextResponse(body, { ...STREAM_HEADERS, "cache-control": "no-store, no-transform" });
    },
  }),
];
