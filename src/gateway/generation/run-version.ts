import type { Conversation } from "../../core/conversation.ts";
import { type GatewayError, toGatewayError } from "../../core/errors.ts";
import { type Attempt, createAttempt } from "../../telemetry/request-record.ts";
import type { ActiveRequest } from "../request/active-request.ts";
import type { ConversationHandle } from "../request/conversation-handle.ts";
import { type PreparedRequest, prepareRequest } from "../request/prepare-request.ts";
import { ResponseRunner, type ResponseRunnerOptions } from "./response-runner.ts";

interface RunVersionOptions extends Pick<ResponseRunnerOptions, "context" | "sink" | "client" | "choiceCount"> {
  conversation: ConversationHandle;
  /** Called once limits have admitted the request, just before the conversation is freed. */
  onAdmitted?(conversation: Conversation): void;
}

export interface AttemptResult {
  attempt: Attempt;
  error?: GatewayError;
}

/** Serves the request with one model version, and adds the attempt to `request.attempts`. It never throws. */
export async function runVersion(
  request: ActiveRequest,
  version: string,
  options: RunVersionOptions,
): Promise<AttemptResult> {
  const { context, sink, client, choiceCount } = options;
  const attempt = createAttempt(version);
  request.attempts.push(attempt);
  try {
    const prepared = await admitRequest(request, version, options);
    const runner = new ResponseRunner({ context, prepared, attempt, sink, client, choiceCount });
    attempt.admittedAt = Date.now();
    await runner.run();
    return { attempt };
  } catch (thrown) {
    const error = toGatewayError(thrown);
    attempt.error = error.kind;
    context.memory.release("transient");
    context.memory.release("pinned");
    return { attempt, error };
  }
}

/** The only frame that holds the conversation. It ends before generation starts. */
async function admitRequest(
  request: ActiveRequest,
  version: string,
  options: RunVersionOptions,
): Promise<PreparedRequest> {
  const conversation = options.conversation.take();
  const prepared = await prepareRequest(options.context, conversation, version, request.labels.traceparent);
  options.onAdmitted?.(conversation);
  return prepared;
}
