// An operator's own request: one choice, streamed with its raw text. No tenant pays for it, and no rollout samples it.
import { toGatewayError } from "../../core/errors.ts";
import { createEmptyUsage, type Event } from "../../core/events.ts";
import type { PlaygroundEvent } from "../../core/playground-events.ts";
import type { GatewayContext } from "../env.ts";
import type { OutputSink } from "../generation/output-sink.ts";
import { type AttemptResult, runVersion } from "../generation/run-version.ts";
import { isolate } from "../isolate.ts";
import { MemoryReservation } from "../memory/reservation.ts";
import type { ConversationHandle } from "../request/conversation-handle.ts";
import type { RequestContext } from "../request/request-context.ts";
import { ResponseStream, type SendResponse } from "../response/response-stream.ts";
import { withRequestRecord } from "./with-request-record.ts";

interface PlaygroundRequest {
  requestId: string;
  client: Request;
  target: Omit<RequestContext, "memory">;
  conversation: ConversationHandle;
  /** Sent before any output. */
  firstEvent: object;
}

/** Resolves with the event stream, or rejects if the request fails before it is sent to a cluster. */
export function handlePlayground(worker: GatewayContext, input: PlaygroundRequest): Promise<string | ReadableStream> {
  const { requestId, client, target, conversation } = input;
  return new Promise((resolve, reject) => {
    void withRequestRecord(worker, requestId, "playground", async (request) => {
      const memory = new MemoryReservation(isolate.memory, target.config.snapshot.maxBodyBytes);
      request.memory = memory;
      Object.assign(request.labels, { tenant: target.tenant.id, model: target.modelId });
      const sink = new PlaygroundWriter(input.firstEvent, (body) => {
        request.status = 200;
        resolve(body);
      });
      const options = { context: { ...target, memory }, conversation, sink, client, choiceCount: 1 };
      const result = await runVersion(request, target.version, options);
      if (request.status === undefined) reject(toGatewayError(result.error));
      else sink.writeResult(result);
      // So that the metrics still add up to what tenants used.
      result.attempt.usage = createEmptyUsage();
      if (result.error) throw result.error;
    });
  });
}

class PlaygroundWriter implements OutputSink {
  hasSentOutput = false;
  readonly #stream: ResponseStream;
  #pendingText: string;

  constructor(firstEvent: object, sendResponse: SendResponse) {
    this.#stream = new ResponseStream(sendResponse, () => ": waiting\n\n");
    this.#pendingText = formatEvent(firstEvent);
  }

  open(onDisconnect: () => void): void {
    this.#stream.open(onDisconnect);
    void this.flush();
  }

  hasSentChoice(): boolean {
    return this.hasSentOutput;
  }

  addEvent(_choiceIndex: number, event: Event): void {
    this.#appendOutput(event);
  }

  onRawText(text: string): void {
    this.#appendOutput({ type: "raw", text });
  }

  /** All output counts as sent as soon as it is added, so there is never any to discard. */
  discardPendingEvents(): void {}

  flush(): Promise<void> | undefined {
    if (this.#pendingText) void this.#stream.write(this.#pendingText);
    this.#pendingText = "";
    return this.#stream.backpressure;
  }

  writeResult({ attempt: { usage, cluster, outputErrors, upstreamErrors }, error }: AttemptResult): void {
    const causes = upstreamErrors.map(({ cluster, kind, cause }) => `${cluster}: ${cause ?? kind}`);
    const event: PlaygroundEvent = error
      ? { type: "error", message: [error.message, ...causes].join("\n") }
      : { type: "done", usage, cluster, flaws: outputErrors };
    this.#stream.end(this.#pendingText + formatEvent(event));
  }

  #appendOutput(event: PlaygroundEvent): void {
    this.hasSentOutput = true;
    this.#pendingText += formatEvent(event);
  }
}

function formatEvent(event: object): string {
  return `data: ${JSON.stringify(event)}\n\n`;
}
