/** Simulates one SGLang server. It implements the real wire format, but runs no model and enforces no grammar. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import * as z from "zod";
import type { Family } from "../families/family.ts";
import { getFamily } from "../families/registry.ts";
import { createRecordedCall } from "./calls.ts";
import {
  buildErrorBody,
  type CompletionBody,
  completionBody,
  createCompletionFrameBuilder,
  toGenerateBody,
} from "./completions.ts";
import { buildInfoResponses, buildTokenizeResponse, type LaunchOptions, tokenizeBody } from "./discovery.ts";
import { createFakeModel } from "./fake-model.ts";
import { createChatFrameBuilder, createGenerateFrameBuilder, type FrameBuilder } from "./frames.ts";
import { type GenerateBody, generateBody, validateRequest } from "./generate-request.ts";
import { type MockGeneration, type MockResponse, QUEUE_FULL, type RecordedCall } from "./mock-response.ts";
import { detectDelimiters } from "./prompt-delimiters.ts";
import { createNonStreamingWriter, createStreamingWriter, type ResponseWriter, sendJson } from "./response-writer.ts";
import { ABORTED, scheduleSteps } from "./scheduler.ts";

export * from "./mock-response.ts";
export type { Simulator };

export interface SimulatorOptions extends Partial<LaunchOptions> {
  family: string;
  /** Defaults to a free port on 127.0.0.1. */
  port?: number;
}

const MAX_RECORDED_CALLS = 64;
const NOT_FOUND = { detail: "Not Found" };

const abortBody = z.object({ rid: z.string(), abort_all: z.boolean() }).partial();
const chatBody = z.looseObject({
  messages: z.array(z.unknown()),
  stream: z.boolean().optional(),
  max_tokens: z.int().optional(),
});

export async function startSimulator(options: SimulatorOptions): Promise<Simulator> {
  const { frames = "cumulative", contextLength = 1_048_576, routedExperts = false } = options;
  const simulator = new Simulator(getFamily(options.family), { ...options, frames, contextLength, routedExperts });
  await simulator.listen(options.port ?? 0);
  return simulator;
}

class Simulator {
  url = "";
  /** Returns the response to each call. Defaults to the fake model. */
  script: (call: RecordedCall) => MockResponse | Promise<MockResponse>;
  /** The latest calls, oldest first. */
  readonly calls: RecordedCall[] = [];

  readonly #launchOptions: LaunchOptions;
  readonly #infoResponses: Record<string, object>;
  readonly #endOfTurn: string;
  readonly #running = new Map<RecordedCall, ResponseWriter>();
  // Closing an idle connection would race with a client that is about to reuse it.
  readonly #server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    this.#routeRequest(request, response).catch((error) => sendFailure(response, error));
  });

  constructor(family: Family, launchOptions: LaunchOptions) {
    const delimiters = detectDelimiters(family);
    this.script = createFakeModel(family, delimiters);
    this.#endOfTurn = delimiters.endOfTurn;
    this.#launchOptions = launchOptions;
    this.#infoResponses = buildInfoResponses(launchOptions);
  }

  get lastCall(): RecordedCall {
    const call = this.calls.at(-1);
    if (!call) throw new Error("The simulator has not received any calls.");
    return call;
  }

  async listen(port: number): Promise<void> {
    await once(this.#server.listen(port, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  async #routeRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { apiKey, missingRoutes } = this.#launchOptions;
    const { pathname } = new URL(request.url ?? "/", this.url);
    if (pathname.startsWith("/health")) return void response.end();
    if (apiKey && request.headers.authorization !== `Bearer ${apiKey}`) {
      return sendJson(response, 401, { error: "Unauthorized" });
    }

    if (missingRoutes?.includes(pathname)) return sendJson(response, 404, NOT_FOUND);
    const infoResponse = request.method === "GET" && this.#infoResponses[pathname];
    if (infoResponse) return sendJson(response, 200, infoResponse);
    switch (`${request.method} ${pathname}`) {
      case "POST /generate":
        return this.#handleGenerate(generateBody.parse(await json(request)), request, response);
      case "POST /v1/completions":
        return this.#handleCompletion(completionBody.parse(await json(request)), request, response);
      case "POST /v1/chat/completions":
        return this.#handleChat(chatBody.parse(await json(request)), request, response);
      case "POST /abort_request":
        await this.#handleAbort(abortBody.parse(await json(request)));
        return void response.end();
      case "POST /v1/tokenize":
        return sendJson(
          response,
          200,
          buildTokenizeResponse(tokenizeBody.parse(await json(request)).prompt, this.#launchOptions),
        );
    }
    sendJson(response, 404, NOT_FOUND);
  }

  async #handleGenerate(body: GenerateBody, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { frames } = this.#launchOptions;
    const call = this.#recordCall(body, request, response);
    const mockResponse = this.#validateCall(call);
    const cumulative = frames === "cumulative";
    const routedExperts = this.#launchOptions.routedExperts && body.return_routed_experts === true;
    await this.#sendResponse(call, mockResponse ?? (await this.script(call)), response, ({ cachedTokens = 0 }) =>
      createGenerateFrameBuilder(call, { cumulative, cachedTokens, routedExperts }),
    );
  }

  async #handleCompletion(body: CompletionBody, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { cacheReport } = this.#launchOptions;
    const call = this.#recordCall(toGenerateBody(body), request, response);
    const mockResponse = this.#validateCall(call) ?? (await this.script(call));
    // This route validates before it sends the HTTP status, even when streaming.
    if ("error" in mockResponse) return sendJson(response, 400, buildErrorBody(mockResponse.error, 400));
    await this.#sendResponse(call, mockResponse, response, ({ cachedTokens = 0 }) =>
      createCompletionFrameBuilder(call, body, cacheReport ? cachedTokens : 0),
    );
  }

  /** Renders no template: the prompt is the messages as JSON. */
  async #handleChat(
    body: z.output<typeof chatBody>,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<void> {
    const sampling_params = { max_new_tokens: body.max_tokens ?? null };
    const call = this.#recordCall({ ...body, text: JSON.stringify(body.messages), sampling_params }, request, response);
    await this.#sendResponse(call, await this.script(call), response, () => createChatFrameBuilder(call));
  }

  #recordCall(body: GenerateBody, request: IncomingMessage, response: ServerResponse): RecordedCall {
    const call = createRecordedCall(body, request, response);
    if (this.calls.push(call) > MAX_RECORDED_CALLS) this.calls.shift();
    return call;
  }

  #validateCall({ body, promptTokens }: RecordedCall): MockResponse | undefined {
    const { contextLength, maxRequests = Infinity } = this.#launchOptions;
    const isDuplicateId =
      body.rid !== undefined && [...this.#running.keys()].some((other) => other.body.rid === body.rid);
    if (isDuplicateId) return { error: `Duplicate request ID detected: ${body.rid}` };
    const error = validateRequest(body, promptTokens, contextLength);
    if (error) return { error };
    return this.#running.size >= maxRequests ? QUEUE_FULL : undefined;
  }

  async #sendResponse(
    call: RecordedCall,
    mockResponse: MockResponse,
    response: ServerResponse,
    createFrameBuilder: (generation: MockGeneration) => FrameBuilder,
  ): Promise<void> {
    if ("status" in mockResponse) return sendJson(response, mockResponse.status, mockResponse.body ?? {});
    const generation = "error" in mockResponse ? {} : mockResponse;
    const buildFrames = createFrameBuilder(generation);
    const writer = call.body.stream
      ? createStreamingWriter(response, buildFrames, generation.backlog)
      : createNonStreamingWriter(response, buildFrames);
    if ("error" in mockResponse) return writer.sendError(mockResponse.error);

    this.#running.set(call, writer);
    void call.closed.then(() => this.#running.delete(call));
    for await (const step of scheduleSteps(call, generation, this.#endOfTurn)) await writer.send(step);
  }

  async #handleAbort({ rid, abort_all }: z.output<typeof abortBody>): Promise<void> {
    for (const [call, writer] of this.#running) {
      if (abort_all || (rid && call.body.rid === rid)) await writer.send({ tokens: [], end: ABORTED });
    }
  }
}

function sendFailure(response: ServerResponse, error: unknown): void {
  if (response.headersSent) response.destroy();
  else if (error instanceof z.ZodError) sendJson(response, 400, { error: formatZodError(error) });
  else sendJson(response, error instanceof SyntaxError ? 400 : 500, { error: String(error) });
}

function formatZodError({ issues: [issue] }: z.ZodError): string {
  return `${issue?.path.join(".")}: ${issue?.message}`;
}
