// The path of a request to count a prompt's tokens. It generates nothing, and costs nothing.
import type { Context } from "hono";
import type { Limits } from "../../config/schema.ts";
import type { Api } from "../../core/api.ts";
import type { Conversation } from "../../core/conversation.ts";
import { createBadRequestError, GatewayError } from "../../core/errors.ts";
import type { Cluster } from "../../sglang/cluster.ts";
import { findCheckpointMismatch, getCapabilities } from "../../sglang/discovery.ts";
import { UpstreamError } from "../../sglang/upstream-error.ts";
import { type Attempt, createAttempt } from "../../telemetry/request-record.ts";
import { ClusterSelector } from "../generation/cluster-selector.ts";
import { type AppEnv, JSON_HEADERS } from "../http.ts";
import { estimateCountingBytes } from "../memory/estimates.ts";
import type { AuthContext } from "../request/auth.ts";
import { getTenantLimits } from "../request/check-limits.ts";
import { type PreparedRequest, prepareRequest } from "../request/prepare-request.ts";
import { createRequestContext, type RequestContext } from "../request/request-context.ts";
import { RequestReader } from "../request/request-reader.ts";
import { serveTenantRequest } from "./serve-tenant-request.ts";

export function handleCountTokens(c: Context<AppEnv>, api: Api): Promise<Response> {
  const route = { api, name: "count_tokens", getLimits: getRequestCountLimits };
  return serveTenantRequest(c, route, async ({ request, auth, memory, accounting, sendResponse }) => {
    const reader = new RequestReader(api, auth, memory);
    await reader.readRequestBody(c.req.raw);
    reader.evict();
    const { conversation } = reader;
    const context = createRequestContext(c.req.raw, auth, conversation.get(), { memory });
    const { modelId: model, version } = context;
    const attempt = createAttempt(version);
    request.labels.model = model;
    request.attempts.push(attempt);
    assertNoImages(conversation.get());

    await accounting.reserve({ model, version, price: undefined }, () => ({ promptTokens: 0, outputTokens: 0 }));
    const prepared = await prepareRequest(context, conversation.take(), version);
    attempt.admittedAt = Date.now();
    memory.release("transient");
    void memory.reserve(estimateCountingBytes(prepared.prompt), "immediate");
    const tokenCount = await countWithFailover(context, prepared, attempt);
    sendResponse(JSON.stringify({ input_tokens: tokenCount }), JSON_HEADERS);
  });
}

/** Counting is a request, but uses no tokens and no money. */
function getRequestCountLimits(auth: AuthContext): Limits {
  const { requestsPerMinute, concurrency } = getTenantLimits(auth) ?? {};
  return { requestsPerMinute, concurrency };
}

async function countWithFailover(
  context: RequestContext,
  prepared: PreparedRequest,
  attempt: Attempt,
): Promise<number> {
  const selector = new ClusterSelector(context, prepared, attempt, { canProbe: false });
  let unsupportedCount = 0;
  for (let cluster = selector.selectCluster(); cluster; cluster = selector.selectCluster()) {
    try {
      const tokenCount = await countOnCluster(cluster, prepared);
      if (tokenCount !== undefined) return tokenCount;
      unsupportedCount++;
    } catch (error) {
      if (!(error instanceof UpstreamError)) throw error;
      selector.logError(cluster.id, error);
    } finally {
      // Tokenizing shows nothing about generation, so the cluster's health is left unchanged.
      selector.abandonCluster();
    }
  }
  if (unsupportedCount === prepared.route.clusterIds.length)
    throw createBadRequestError("model", "No cluster of this model can count tokens.");
  throw new GatewayError(
    "unavailable",
    "No cluster of this model is available to count tokens. Retry after 5 seconds.",
    { retryAfterSeconds: 5 },
  );
}

/** Returns undefined if the cluster has no tokenize route. */
async function countOnCluster(cluster: Cluster, { prompt, params }: PreparedRequest): Promise<number | undefined> {
  const mismatch = params.checkpoint && (await findCheckpointMismatch(cluster, params.checkpoint));
  if (mismatch) throw new UpstreamError("other-checkpoint", `its /model_info gives another ${mismatch}`);
  return prompt.countTokens(cluster, await getCapabilities(cluster));
}

/** Only the model's image processor knows an image's token count, and it runs only during generation. */
function assertNoImages({ messages }: Conversation): void {
  if (messages.some((message) => "parts" in message && message.parts.some(({ type }) => type === "image"))) {
    throw createBadRequestError(
      "messages",
      "Images cannot be counted in advance. A response's `usage` includes their tokens.",
    );
  }
}
