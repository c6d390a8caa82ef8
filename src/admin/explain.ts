// Computes a request's route, prompt and grammar. It performs no I/O, and also runs on Node.
import * as z from "zod";
import { chatApi } from "../api/chat/api.ts";
import { completionsApi } from "../api/completions/api.ts";
import { messagesApi } from "../api/messages/api.ts";
import { responsesApi } from "../api/responses/api.ts";
import { parseWithSchema } from "../config/check.ts";
import { type Config, tenantPolicySchema } from "../config/schema.ts";
import type { Snapshot } from "../config/snapshot.ts";
import type { Conversation } from "../core/conversation.ts";
import { GatewayError } from "../core/errors.ts";
import { getOwnProperty } from "../core/json/own-property.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";
import { generateEncryptionKey, ReasoningCipher } from "../core/reasoning-cipher.ts";
import type { ResolvedModel } from "../gateway/request/resolve-model.ts";
import { getPreprocessingOptions, resolveModelVersion, VERSION_HEADER } from "../gateway/request/resolve-model.ts";
import { preprocessRequest } from "../preprocessing/preprocess.ts";
import { createStartTransition, getRolloutPlan, toLiveRollout } from "../rollouts/state-machine.ts";
import { planRoute, type RoutingHints } from "../routing/route-plan.ts";
import type { Tenant } from "../tenants/keys.ts";

const APIS = { chat: chatApi, responses: responsesApi, messages: messagesApi, completions: completionsApi };

export const explainRequestSchema = z.strictObject({
  tenant: z.string().optional().describe("By default, a tenant with no restrictions and no dedicated clusters"),
  api: z.enum(["chat", "responses", "messages", "completions"]).default("chat"),
  version: z.string().optional().describe("Overrides the version that the request would be assigned"),
  headers: z.record(z.string(), z.string()).default({}).describe("The client's headers, such as x-session-id"),
  // `z.custom` does not copy the object, which would lose its key order.
  request: z.custom<JsonObject>(isJsonObject, "expected the client's body, as an object").meta({ type: "object" }),
});

export const explanationSchema = z.object({
  model: z.string(),
  version: z.string(),
  family: z.string(),
  rollout: z
    .object({ id: z.string(), kind: z.enum(["canary", "shadow"]), version: z.string(), percent: z.number() })
    .optional()
    .describe("The rollout that would sample a client's request"),
  clusters: z
    .array(z.object({ id: z.string(), region: z.string(), transport: z.string() }))
    .describe("In the order in which they are tried while all are healthy"),
  thinking: z.boolean(),
  effort: z.union([z.string(), z.number()]),
  sampling: z.record(z.string(), z.unknown()),
  prompt: z.string(),
  pieces: z.int().describe("More than 1 if the request's text contains special-token literals"),
  start: z.object({ channel: z.string(), midText: z.boolean() }).describe("Where the model's output begins"),
  grammar: z.record(z.string(), z.unknown()).optional().describe("An xgrammar structural tag"),
});

export type ExplainRequest = z.output<typeof explainRequestSchema>;
export type Explanation = z.output<typeof explanationSchema>;

/** The client request of an `ExplainRequest`, decoded and resolved as the gateway would. */
export interface ResolvedRequest extends ResolvedModel {
  snapshot: Snapshot;
  tenant: Tenant;
  conversation: Conversation;
}

/** Its id is empty, which no real tenant's is. */
export const UNRESTRICTED_TENANT: Tenant = { ...tenantPolicySchema.parse({ rawPrompts: true }), id: "" };

/** `body` should come from `parseJson`, because a prompt preserves number literals. */
export function parseExplainRequest(body: Json): ExplainRequest {
  return parseWithSchema(explainRequestSchema, body, ["body"]);
}

export function resolveRequest(
  snapshot: Snapshot,
  tenant: Tenant,
  explainRequest: ExplainRequest,
  getLocation?: RoutingHints["getLocation"],
): ResolvedRequest {
  const { conversation } = APIS[explainRequest.api].decode(
    explainRequest.request,
    new ReasoningCipher(snapshot.sealKey, tenant.id),
  );
  const headers = new Map(
    Object.entries(explainRequest.headers).map(([name, value]) => [name.toLowerCase(), value.trim()]),
  );
  const { version } = explainRequest;
  if (version !== undefined) headers.set(VERSION_HEADER, version);
  const effectiveTenant = version === undefined ? tenant : { ...tenant, choosesVersion: true };
  const resolvedModel = resolveModelVersion(
    snapshot,
    effectiveTenant,
    { getHeader: (name) => headers.get(name), getLocation },
    conversation,
  );
  return { ...resolvedModel, snapshot, tenant, conversation };
}

export function buildExplanation(resolved: ResolvedRequest): Explanation {
  const { snapshot, tenant, conversation, modelId, model, version, routingHints, rollout } = resolved;
  const options = getPreprocessingOptions(model, version, tenant);
  const { request, prompt, grammar, sampling } = preprocessRequest(conversation, options);
  const { priorityGroups } = planRoute(snapshot, tenant, options.version, routingHints);
  return {
    model: modelId,
    version,
    family: options.version.family,
    rollout: rollout && { id: rollout.id, kind: rollout.kind, version: rollout.version, percent: rollout.percent },
    clusters: priorityGroups.flat().map(({ id, config: { region, transport } }) => ({ id, region, transport })),
    thinking: request.thinking,
    effort: request.effort,
    // A string, because a seed has 64 bits.
    sampling: { ...sampling, seed: sampling.seed?.toString() },
    prompt: prompt.segments.join(""),
    pieces: prompt.segments.length,
    start: prompt.start,
    grammar: grammar === undefined ? undefined : JSON.parse(grammar),
  };
}

/** Explains `body` as a gateway would right after applying this validated config: each rollout is at its first step. */
export function explainOffline({ tenants, ...catalog }: Config, body: Json): Explanation {
  const explainRequest = parseExplainRequest(body);
  const rollouts = Object.entries(catalog.models).flatMap(([model, config]) => {
    const plan = getRolloutPlan(config);
    const target = { id: "declared", model, stable: config.stable, reason: "" };
    const live = plan && toLiveRollout(createStartTransition({ ...target, plan }, new Date().toISOString()).rollout);
    return live ? [[model, live] as const] : [];
  });
  const snapshot = {
    ...catalog,
    revision: 0,
    drained: [],
    sealKey: generateEncryptionKey(),
    rollouts: Object.fromEntries(rollouts),
  };
  return buildExplanation(resolveRequest(snapshot, getDeclaredTenant(tenants, explainRequest.tenant), explainRequest));
}

function getDeclaredTenant(tenants: Config["tenants"], id: string | undefined): Tenant {
  if (id === undefined) return UNRESTRICTED_TENANT;
  const policy = getOwnProperty(tenants, id);
  if (!policy) throw new GatewayError("not-found", `The config declares no tenant ${JSON.stringify(id)}.`);
  return { ...policy, id };
}
