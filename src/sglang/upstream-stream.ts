import { StringDecoder } from "node:string_decoder";
import { createParser } from "eventsource-parser";
import { IdleTimer } from "../runtime/idle-timer.ts";
import { BodyReader } from "./body-reader.ts";
import { type Cluster, callCluster } from "./cluster.ts";
import { findCheckpointMismatch, getCapabilities, invalidateDiscovery } from "./discovery.ts";
import type { EncodedPrompt } from "./encoded-prompt.ts";
import { selectTransport } from "./select-transport.ts";
import { StreamLimits } from "./stream-limits.ts";
import type { EncodedRequest, Frame, FrameDecoder, GenerationParams } from "./transport.ts";
import { classifyErrorResponse, UpstreamError } from "./upstream-error.ts";

export interface FrameSink {
  /** Called once the prompt is encoded, before any frame. */
  onStart(request: Pick<EncodedRequest, "hasWordJoiners">): void;
  /** Called for each frame that has a new token or a finish reason. */
  onFrame(frame: Frame): void;
  /** Called after the frames of each read. A returned promise delays the next read, for backpressure. */
  flush(): Promise<void> | undefined;
}

/** A conservative prefill rate, by which the first-token timeout grows with the prompt's length. */
const PREFILL_TOKENS_PER_MS = 2.5;

/** One streaming request to one cluster, from tokenization to the last frame. */
export class UpstreamStream {
  readonly #cluster: Cluster;
  readonly #sink: FrameSink;
  readonly #result = Promise.withResolvers<UpstreamError | undefined>();
  readonly #idleTimer = new IdleTimer(() => this.#fail(this.#createTimeoutError()));
  readonly #abortController: AbortController | undefined;
  readonly #throwNetworkError = (error: unknown): never => {
    throw this.#createStreamError(String(error));
  };
  #response: Response | undefined;
  #reader: BodyReader | undefined;
  /** Once true, further frames are ignored. */
  #isFinished = false;
  #hasFirstToken = false;
  #cacheNamespace: string | undefined;

  /**
   * Only an abort signal can close a fetch that still waits for headers, but it adds 5% to the cost of a small request.
   * Without `isAbortable`, such a fetch stays open until its headers arrive or the Worker's request ends.
   */
  constructor(cluster: Cluster, sink: FrameSink, isAbortable: boolean) {
    this.#abortController = isAbortable ? new AbortController() : undefined;
    this.#cluster = cluster;
    this.#sink = sink;
  }

  /**
   * Resolves with the cluster's error, or with undefined once the model has finished or `cancel` was called.
   * Any other exception, from the sink or from building the request, closes the connection and rejects unchanged.
   */
  run(prompt: EncodedPrompt, params: GenerationParams): Promise<UpstreamError | undefined> {
    this.#cacheNamespace = params.cacheNamespace;
    this.#idleTimer.restart(
      this.#cluster.timeouts.firstTokenSeconds * 1000 + prompt.estimatedTokens / PREFILL_TOKENS_PER_MS,
    );
    this.#streamResponse(prompt, params).catch((error: unknown) => {
      if (error instanceof UpstreamError) return this.#fail(error);
      this.#result.reject(error);
      this.cancel();
    });
    return this.#result.promise;
  }

  cancel(): void {
    this.#finish(undefined);
  }

  async #streamResponse(prompt: EncodedPrompt, params: GenerationParams): Promise<void> {
    const cluster = this.#cluster;
    const { cacheNamespace, checkpoint, traceparent } = params;
    if (checkpoint?.modelPath || checkpoint?.weightVersion) {
      const mismatch = await findCheckpointMismatch(cluster, checkpoint, cacheNamespace);
      if (mismatch) throw new UpstreamError("other-checkpoint", `its /model_info reports a different ${mismatch}`);
    }
    const request = { cluster, capabilities: await getCapabilities(cluster, cacheNamespace), prompt, params };
    const transport = selectTransport(request);
    const limits = new StreamLimits(request);
    const response = await this.#sendRequest(transport.path, await transport.encodeRequest(request), traceparent);
    if (!response) return;
    if (!response.ok || !response.body) throw await classifyErrorResponse(cluster, response);

    this.#response = response;
    this.#reader = new BodyReader(response.body);
    if (!this.#isFinished) {
      await this.#readFrames(this.#reader, transport.createDecoder(request), limits);
      this.#reader = undefined;
    }
    this.#fail(this.#isFinished ? undefined : this.#createStreamError("the stream ended without a finish reason"));
  }

  #sendRequest(
    path: string,
    { body, hasWordJoiners }: EncodedRequest,
    traceparent: string | undefined,
  ): Promise<Response> | undefined {
    if (this.#isFinished) return undefined;
    this.#sink.onStart({ hasWordJoiners });
    const signal = this.#abortController?.signal;
    return callCluster(this.#cluster, path, { body, signal, traceparent }).catch(this.#throwNetworkError);
  }

  /** The only read loop between the cluster and the client. */
  async #readFrames(reader: BodyReader, decoder: FrameDecoder, limits: StreamLimits): Promise<void> {
    let hasNewFrames = false;
    const events = createParser({
      onEvent: ({ data }) => {
        limits.recordEvent();
        const frame = this.#isFinished ? undefined : decodeFrame(decoder, data);
        if (!frame || !limits.acceptFrame(frame)) return;
        hasNewFrames = this.#hasFirstToken = true;
        this.#sink.onFrame(frame);
        if (frame.finish) this.#isFinished = true;
      },
    });
    const utf8 = new StringDecoder();
    while (!this.#isFinished) {
      let bytes: Uint8Array | undefined;
      try {
        bytes = await reader.read();
      } catch (error) {
        this.#throwNetworkError(error);
      }
      if (!bytes) return;
      limits.recordBytes(bytes.length);
      events.feed(utf8.write(bytes));
      if (!hasNewFrames || this.#isFinished) continue;

      hasNewFrames = false;
      const backpressure = this.#sink.flush();
      if (backpressure) {
        // Time spent waiting for a slow client does not count toward `stallSeconds`.
        this.#idleTimer.stop();
        await backpressure;
      }
      if (!this.#isFinished) this.#idleTimer.restart(this.#cluster.timeouts.stallSeconds * 1000);
    }
    await reader.drain().catch(this.#throwNetworkError);
  }

  #createTimeoutError(): UpstreamError {
    const key = this.#hasFirstToken ? "stallSeconds" : "firstTokenSeconds";
    return this.#createStreamError(`no token within \`timeouts.${key}\` (${this.#cluster.timeouts[key]} s)`);
  }

  /**
   * `failedMidStream` requires an event stream: a cluster that is down, or a proxy's sign-in page, never accepted the
   * request.
   */
  #createStreamError(cause: string): UpstreamError {
    const failedMidStream = this.#response?.headers.get("content-type")?.includes("text/event-stream");
    return new UpstreamError("failed", cause, { failedMidStream });
  }

  /** An error after the last frame is ignored. */
  #fail(error: UpstreamError | undefined): void {
    if (!this.#isFinished && error?.kind === "failed") invalidateDiscovery(this.#cluster, this.#cacheNamespace);
    this.#finish(this.#isFinished ? undefined : error);
  }

  /** Closing the connection makes SGLang abort the generation, also through a router. */
  #finish(error: UpstreamError | undefined): void {
    this.#isFinished = true;
    this.#idleTimer.stop();
    if (this.#response) this.#reader?.cancel();
    else this.#abortController?.abort();
    this.#result.resolve(error);
  }
}

/** Decoders do not validate a frame's structure, so any exception from one is caused by the cluster's data. */
function decodeFrame(decoder: FrameDecoder, data: string): Frame | undefined {
  try {
    return decoder.decode(data);
  } catch (error) {
    if (error instanceof UpstreamError) throw error;
    // The exception's message can quote the model's text.
    throw new UpstreamError(
      "failed",
      error instanceof SyntaxError ? "it sent malformed JSON" : "it sent a malformed frame",
    );
  }
}
