// The path of a generation request, in all four APIs.
import type { Context } from "hono";
import type { Api } from "../../core/api.ts";
import { toGatewayError } from "../../core/errors.ts";
import { runVersion } from "../generation/run-version.ts";
import { type AppEnv, JSON_HEADERS, STREAM_HEADERS } from "../http.ts";
import { getTenantLimits } from "../request/check-limits.ts";
import { createRequestContext } from "../request/request-context.ts";
import { RequestReader } from "../request/request-reader.ts";
import { ResponseWriter } from "../response/response-writer.ts";
import { joinRollout } from "./rollout.ts";
import { serveTenantRequest } from "./serve-tenant-request.ts";

export function handleGeneration(c: Context<AppEnv>, api: Api): Promise<Response> {
  const route = { api, name: api.name, getLimits: getTenantLimits };
  return serveTenantRequest(c, route, async ({ request, auth, memory, accounting, sendResponse }) => {
    const client = c.req.raw;
    const reader = new RequestReader(api, auth, memory);
    const encoder = await reader.readRequestBody(client);
    const { conversation } = reader;

    const context = createRequestContext(client, auth, conversation.get(), { memory, accounting });
    const { stream } = conversation.get();
    request.labels.model = context.modelId;
    request.labels.stream = stream;
    const onAdmitted = joinRollout(request, context);

    const headers = stream ? STREAM_HEADERS : JSON_HEADERS;
    const writer = new ResponseWriter(encoder, stream, (body) => sendResponse(body, headers));
    // The body's bytes are kept only while a fallback is still possible.
    if (context.versions.length === 1) reader.evict();
    else writer.onOutput = () => reader.evict();

    try {
      for (const version of context.versions) {
        const { error } = await runVersion(request, version, {
          context,
          conversation,
          sink: writer,
          client,
          onAdmitted,
        });
        if (!error) return;
        if (writer.hasSentOutput) throw error;
        // An attempt that sent nothing is not billed, so its output must not be sent later.
        writer.discardPendingEvents();
        const canFallBack = error.kind !== "client-left" && reader.redecodeBody();
        if (!canFallBack) throw error;
      }
    } catch (thrown) {
      const error = toGatewayError(thrown);
      writer.fail(error, JSON.stringify(api.buildErrorBody(error, request.id)));
      throw error;
    }
  });
}
