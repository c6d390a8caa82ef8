import type { ResponseEncoder } from "../../core/api.ts";
import type { GatewayError } from "../../core/errors.ts";
import type { Event, Usage } from "../../core/events.ts";
import { generateId } from "../../core/ids.ts";
import type { ReasoningCipher } from "../../core/reasoning-cipher.ts";
import { formatSseEvent } from "../sse.ts";
import { encodeResponsesError } from "./error.ts";
import {
  CustomCallItem,
  type EventFormatter,
  FunctionCallItem,
  type ItemStatus,
  MessageItem,
  type OutputItem,
  ReasoningItem,
} from "./items.ts";
import type { ResponsesRequest } from "./schema.ts";
import type { ToolNameMap } from "./tools.ts";

const INCOMPLETE_DETAILS = '{"reason":"max_output_tokens"}';

export class ResponsesEncoder implements ResponseEncoder {
  /** The members of the response object that never change, serialized once. */
  readonly #commonMembers: string;
  readonly #isStreamed: boolean;
  readonly #cipher: ReasoningCipher;
  readonly #toolNames: ToolNameMap;
  readonly #items: OutputItem[] = [];
  #openItem: OutputItem | undefined;
  #finalStatus: ItemStatus = "completed";
  #sequenceNumber = 0;

  constructor(request: ResponsesRequest, cipher: ReasoningCipher, toolNames: ToolNameMap) {
    this.#commonMembers = serializeCommonMembers(request);
    this.#isStreamed = request.stream ?? false;
    this.#cipher = cipher;
    this.#toolNames = toolNames;
  }

  encodeEvents(_choice: number, events: Event[]): string {
    let text = this.#startResponse();
    for (const event of events) text += this.#processEvent(event);
    return text;
  }

  /**
   * Sends `response.in_progress`, because SSE comments do not reset Codex's idle timeout. It includes the output so
   * far, because OpenAI's SDK replaces its accumulated response with this event's.
   */
  encodeHeartbeat(): string {
    return (
      this.#startResponse() ||
      this.#formatEvent("response.in_progress", `"response":${this.#serializeResponse("in_progress")}`)
    );
  }

  encodeStreamEnd(usage: Usage): string {
    const text = this.#startResponse() + this.#closeItem(this.#finalStatus);
    return (
      text +
      this.#formatEvent(
        `response.${this.#finalStatus}`,
        `"response":${this.#serializeResponse(this.#finalStatus, usage)}`,
      )
    );
  }

  /**
   * OpenAI's SDKs throw on `error`, and Codex reads `response.failed`. The open item gets no `done` event, because
   * Codex would execute an incomplete call.
   */
  encodeStreamError(cause: GatewayError): string {
    const { error } = encodeResponsesError(cause);
    const code = error.code ?? (cause.status < 500 ? "invalid_prompt" : "server_error");
    const { message, param } = error;
    if (this.#openItem) this.#openItem.status = "incomplete";
    return (
      this.#startResponse() +
      this.#formatEvent("error", JSON.stringify({ code, message, param, error }).slice(1, -1)) +
      this.#formatEvent(
        "response.failed",
        `"response":${this.#serializeResponse("failed", undefined, { code, message })}`,
      )
    );
  }

  encodeNonStreaming([events = []]: Event[][], usage: Usage): string {
    for (const event of events) this.#processEvent(event);
    this.#closeItem(this.#finalStatus);
    return this.#serializeResponse(this.#finalStatus, usage);
  }

  readonly #formatEvent: EventFormatter = (type, members) =>
    formatSseEvent(type, `,"sequence_number":${this.#sequenceNumber++},${members}`);

  #startResponse(): string {
    if (this.#sequenceNumber > 0) return "";
    const members = `"response":${this.#serializeResponse("in_progress")}`;
    return this.#formatEvent("response.created", members) + this.#formatEvent("response.in_progress", members);
  }

  #processEvent(event: Event): string {
    if (event.type === "finish") {
      if (event.reason === "length") this.#finalStatus = "incomplete";
      return "";
    }
    const index = this.#items.length;
    if (event.type === "call") {
      const toolName = this.#toolNames.get(event.name);
      const Call = toolName?.isCustom ? CustomCallItem : FunctionCallItem;
      return this.#startItem(new Call(index, event.id, toolName ?? { name: event.name }));
    }
    let text = "";
    if (this.#openItem?.eventType !== event.type) {
      text = this.#startItem(
        event.type === "reasoning" ? new ReasoningItem(index, this.#cipher) : new MessageItem(index),
      );
    }
    const item = this.#openItem as OutputItem;
    const logprobs = event.type === "content" ? event.logprobs : undefined;
    item.appendText(event.text, logprobs);
    return this.#isStreamed ? text + item.encodeDelta(this.#formatEvent, event.text, logprobs) : "";
  }

  #startItem(item: OutputItem): string {
    const text = this.#closeItem("completed");
    this.#items.push(item);
    this.#openItem = item;
    return this.#isStreamed ? text + item.encodeStartEvents(this.#formatEvent) : "";
  }

  #closeItem(status: ItemStatus): string {
    const item = this.#openItem;
    if (!item) return "";
    this.#openItem = undefined;
    item.status = status;
    return this.#isStreamed ? item.encodeDoneEvents(this.#formatEvent) : "";
  }

  #serializeResponse(status: ItemStatus | "failed", usage?: Usage, error?: object): string {
    const output = this.#items.map((item) => item.serialize()).join(",");
    const errorMembers = `"error":${error ? JSON.stringify(error) : null},"incomplete_details":${status === "incomplete" ? INCOMPLETE_DETAILS : null}`;
    return `{${this.#commonMembers},"status":"${status}",${errorMembers},"output":[${output}],"usage":${usage ? serializeUsage(usage) : null}}`;
  }
}

/** A response echoes the request's parameters, except for the instructions, tools and schema, which can be large. */
function serializeCommonMembers(request: ResponsesRequest): string {
  const choice = request.tool_choice ?? { type: "auto" };
  const format = request.text?.format ?? { type: "text" };
  const members = JSON.stringify({
    id: generateId("resp_"),
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model: request.model,
    store: false,
    access_programs: null,
    instructions: null,
    tools: [],
    tool_choice: "mode" in choice ? { ...choice, tools: [] } : "name" in choice ? choice : choice.type,
    parallel_tool_calls: request.parallel_tool_calls ?? true,
    text: { format: "schema" in format ? { ...format, description: undefined, schema: {} } : format },
    reasoning: request.reasoning,
    max_output_tokens: request.max_output_tokens,
    temperature: request.temperature ?? null,
    top_p: request.top_p ?? null,
    metadata: request.metadata ?? {},
  });
  return members.slice(1, -1);
}

function serializeUsage({ promptTokens, cachedTokens, completionTokens, reasoningTokens, estimated }: Usage): string {
  return JSON.stringify({
    input_tokens: promptTokens,
    input_tokens_details: { cached_tokens: cachedTokens, cache_write_tokens: 0 },
    output_tokens: completionTokens,
    output_tokens_details: { reasoning_tokens: reasoningTokens },
    total_tokens: promptTokens + completionTokens,
    estimated: estimated || undefined,
  });
}
