import type { Conversation } from "../../core/conversation.ts";
import { type RequestRecord, SHADOW_API } from "../../telemetry/request-record.ts";
import type { OutputSink } from "../generation/output-sink.ts";
import { runVersion } from "../generation/run-version.ts";
import { isolate } from "../isolate.ts";
import { tryReserve } from "../memory/memory.ts";
import { MemoryReservation } from "../memory/reservation.ts";
import type { ActiveRequest } from "../request/active-request.ts";
import { ConversationHandle } from "../request/conversation-handle.ts";
import type { RequestContext } from "../request/request-context.ts";
import { withRequestRecord } from "./with-request-record.ts";

/** Cloudflare ends a request's work 30 s after its response, and the samples and metrics must be sent before that. */
const SHADOW_GRACE_PERIOD_MS = 20_000;

/** A copy of a request on another version. Its output is discarded, and no tenant pays for it. */
export class ShadowRequest {
  /** Returns undefined unless the copy fits in free memory. */
  static start(
    original: ActiveRequest,
    context: RequestContext,
    conversation: Conversation,
    version: string,
  ): ShadowRequest | undefined {
    const memory = new MemoryReservation(isolate.memory, context.config.snapshot.maxBodyBytes);
    if (!tryReserve(memory, original.memory?.transientBytes ?? 0, "optional")) {
      memory.release();
      return undefined;
    }
    return new ShadowRequest(original, { ...context, memory }, new ConversationHandle(conversation), version);
  }

  readonly #record: Promise<RequestRecord>;
  readonly #cancellation = Promise.withResolvers<void>();

  private constructor(
    original: ActiveRequest,
    context: RequestContext & { memory: MemoryReservation },
    conversation: ConversationHandle,
    version: string,
  ) {
    const sink: OutputSink = {
      hasSentOutput: false,
      hasSentChoice: () => false,
      open: (cancel) => void this.#cancellation.promise.then(cancel),
      addEvent: () => {},
      discardPendingEvents: () => {},
      flush: () => undefined,
    };
    const options = { context: { ...context, accounting: undefined }, conversation, sink, choiceCount: 1 };
    this.#record = withRequestRecord(original.worker, original.id, SHADOW_API, async (request) => {
      const { tenant, model, traceparent } = original.labels;
      Object.assign(request.labels, { tenant, model, traceparent });
      request.memory = context.memory;
      // Lets the original request reach its cluster first.
      await scheduler.wait(1);
      const { error } = await runVersion(request, version, options);
      if (error) throw error;
    });
  }

  /** Call when the original has ended. Cancels the shadow after the grace period, or at once if it is not needed. */
  async finish(isNeeded: boolean): Promise<RequestRecord> {
    const timer = setTimeout(this.#cancellation.resolve, isNeeded ? SHADOW_GRACE_PERIOD_MS : 0);
    const record = await this.#record;
    clearTimeout(timer);
    return record;
  }
}
