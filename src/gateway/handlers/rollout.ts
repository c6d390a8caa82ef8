import type { Conversation } from "../../core/conversation.ts";
import type { SampleSource } from "../../rollouts/client/sample-reporter.ts";
import { buildCanarySamples, buildShadowSamples, isComparable } from "../../rollouts/client/samples.ts";
import { isolate } from "../isolate.ts";
import type { ActiveRequest } from "../request/active-request.ts";
import type { RequestContext } from "../request/request-context.ts";
import { ShadowRequest } from "./shadow.ts";

/**
 * Reports the request's samples when it ends, if it is part of a rollout. For a shadow rollout, returns the function
 * that starts the shadow.
 */
export function joinRollout(
  request: ActiveRequest,
  context: RequestContext,
): ((conversation: Conversation) => void) | undefined {
  const { rollout, modelId, model, tenant, config } = context;
  if (!rollout) return undefined;
  const source: SampleSource = {
    rollout,
    modelId,
    tenantId: tenant.id,
    affinityKey: context.routingHints.affinityKey,
    listActiveTenants: () => isolate.activeTenants.listEligibleTenants(config.snapshot, modelId, model),
  };
  if (rollout.kind === "canary") {
    request.onRecord = async (record) =>
      isolate.samples.reportSamples(request.worker, source, buildCanarySamples(rollout, record));
    return undefined;
  }

  let shadow: ShadowRequest | undefined;
  request.onRecord = async (record) => {
    const shadowRecord = await shadow?.finish(isComparable(record));
    if (shadowRecord) isolate.samples.reportSamples(request.worker, source, buildShadowSamples(record, shadowRecord));
  };
  return (conversation) => {
    shadow = ShadowRequest.start(request, context, conversation, rollout.version);
  };
}
