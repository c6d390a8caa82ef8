import type { ResponseEncoder } from "../../core/api.ts";
import type { GatewayError } from "../../core/errors.ts";
import { createEmptyUsage, type Event, type Usage } from "../../core/events.ts";
import { generateId } from "../../core/ids.ts";
import { tryParseJson } from "../../core/json/parse.ts";
import { isJsonObject } from "../../core/json/value.ts";
import type { ReasoningCipher } from "../../core/reasoning-cipher.ts";
import { formatSseEvent } from "../sse.ts";
import { encodeAnthropicError } from "./error.ts";

type Call = Extract<Event, { type: "call" }>;
type Finish = Extract<Event, { type: "finish" }>;
type Block = Call | { type: "reasoning" | "content" };

const STOP_REASONS = { stop: "end_turn", length: "max_tokens", tool_calls: "tool_use" } as const;
const DELTA_PREFIXES = {
  reasoning: '"type":"thinking_delta","thinking"',
  content: '"type":"text_delta","text"',
  arguments: '"type":"input_json_delta","partial_json"',
  signature: '"type":"signature_delta","signature"',
} as const;
const NULL_STOP_MEMBERS = '"stop_reason":null,"stop_sequence":null,"stop_details":null,"container":null';

interface MessagesEncoderOptions {
  model: string;
  /** If true, reasoning is sent only in encrypted form, in the block's `signature`. */
  hidesReasoning: boolean;
  cipher: ReasoningCipher;
}

export class MessagesEncoder implements ResponseEncoder {
  readonly #options: MessagesEncoderOptions;
  readonly #commonMembers: string;
  #started = false;
  /** The type of the open block. `#blockIndex` is its index in the message. */
  #openBlockType: Block["type"] | undefined;
  #blockIndex = -1;
  /** The text of the open thinking block, which is encrypted into `signature` when the block closes. */
  #reasoning = "";
  #isAwaitingArguments = false;
  #stopMembers = NULL_STOP_MEMBERS;

  constructor(options: MessagesEncoderOptions) {
    this.#options = options;
    this.#commonMembers = `"id":"${generateId("msg_")}","type":"message","role":"assistant","diagnostics":null,"model":${JSON.stringify(options.model)}`;
  }

  encodeEvents(_choice: number, events: Event[]): string {
    let text = this.#startMessage();
    for (const event of events) {
      if (event.type === "finish") {
        // Send "{" so that a call truncated before its arguments does not parse as a complete call with no arguments.
        if (this.#isAwaitingArguments && event.reason === "length") text += this.#encodeDelta("arguments", "{");
        this.#stopMembers = encodeStop(event);
      } else if (event.type === "call") {
        text += this.#openBlock(event);
      } else if (event.type === "arguments") {
        this.#isAwaitingArguments = false;
        text += this.#encodeDelta("arguments", event.text);
      } else {
        if (this.#openBlockType !== event.type) text += this.#openBlock(event);
        if (event.type === "reasoning") this.#reasoning += event.text;
        if (event.type === "content" || !this.#options.hidesReasoning)
          text += this.#encodeDelta(event.type, event.text);
      }
    }
    return text;
  }

  encodeHeartbeat(): string {
    return this.#startMessage() + formatSseEvent("ping", "");
  }

  encodeStreamEnd(usage: Usage): string {
    const messageDelta = formatSseEvent(
      "message_delta",
      `,"delta":{${this.#stopMembers}},"usage":${encodeUsage(usage)}`,
    );
    return this.#startMessage() + this.#closeBlock() + messageDelta + formatSseEvent("message_stop", "");
  }

  /** Does not close the open block, because clients execute a tool call on its `content_block_stop`. */
  encodeStreamError(error: GatewayError): string {
    return `event: error\ndata: ${JSON.stringify(encodeAnthropicError(error))}\n\n`;
  }

  encodeNonStreaming([events = []]: Event[][], usage: Usage): string {
    const blocks: { block: Block; text: string }[] = [];
    let finish: Finish = { type: "finish", reason: "stop" };
    for (const event of events) {
      const last = blocks.at(-1);
      if (event.type === "finish") finish = event;
      else if (event.type === "call") blocks.push({ block: event, text: "" });
      else if (last && (event.type === "arguments" || event.type === last.block.type)) last.text += event.text;
      else if (event.type !== "arguments") blocks.push({ block: event, text: event.text });
    }
    // A truncated call is dropped: `input` must be an object, and any object would look like complete arguments.
    const last = blocks.at(-1);
    if (finish.reason === "length" && last?.block.type === "call" && !isJsonObjectText(last.text)) blocks.pop();
    const content = blocks.map(({ block, text }) => this.#encodeCompleteBlock(block, text));
    return `{${this.#commonMembers},"content":[${content.join(",")}],${encodeStop(finish)},"usage":${encodeUsage(usage)}}`;
  }

  #encodeCompleteBlock(block: Block, text: string): string {
    const { hidesReasoning, cipher } = this.#options;
    if (block.type === "call")
      return encodeToolUseBlock(block, isJsonObjectText(text) ? text : JSON.stringify({ INVALID_JSON: text }));
    return block.type === "content"
      ? encodeTextBlock(text)
      : encodeThinkingBlock(hidesReasoning ? "" : text, cipher.encrypt(text));
  }

  /** Returns `message_start` on the first call. Its usage is zero; clients read the counts from `message_delta`. */
  #startMessage(): string {
    if (this.#started) return "";
    this.#started = true;
    return formatSseEvent(
      "message_start",
      `,"message":{${this.#commonMembers},"content":[],${NULL_STOP_MEMBERS},"usage":${EMPTY_USAGE}}`,
    );
  }

  #openBlock(block: Block): string {
    const closeEvents = this.#closeBlock();
    this.#openBlockType = block.type;
    this.#isAwaitingArguments = block.type === "call";
    const emptyBlock =
      block.type === "call"
        ? encodeToolUseBlock(block, "{}")
        : block.type === "content"
          ? encodeTextBlock("")
          : encodeThinkingBlock("", "");
    return (
      closeEvents +
      formatSseEvent("content_block_start", `,"index":${++this.#blockIndex},"content_block":${emptyBlock}`)
    );
  }

  #closeBlock(): string {
    if (!this.#openBlockType) return "";
    const signatureDelta =
      this.#openBlockType === "reasoning"
        ? this.#encodeDelta("signature", this.#options.cipher.encrypt(this.#reasoning))
        : "";
    this.#reasoning = "";
    return signatureDelta + formatSseEvent("content_block_stop", `,"index":${this.#blockIndex}`);
  }

  #encodeDelta(kind: keyof typeof DELTA_PREFIXES, text: string): string {
    return formatSseEvent(
      "content_block_delta",
      `,"index":${this.#blockIndex},"delta":{${DELTA_PREFIXES[kind]}:${JSON.stringify(text)}}`,
    );
  }
}

function encodeTextBlock(text: string): string {
  return `{"type":"text","text":${JSON.stringify(text)},"citations":null}`;
}

function encodeThinkingBlock(text: string, signature: string): string {
  return `{"type":"thinking","thinking":${JSON.stringify(text)},"signature":"${signature}"}`;
}

/** `input` is the model's raw JSON text, so that number literals keep their precision. */
function encodeToolUseBlock({ id, name }: Call, input: string): string {
  return `{"type":"tool_use","id":"${id}","name":${JSON.stringify(name)},"input":${input},"caller":{"type":"direct"}}`;
}

function isJsonObjectText(text: string): boolean {
  return isJsonObject(tryParseJson(text));
}

/** `tool_use` takes precedence over a later stop sequence, because clients execute calls only for that stop reason. */
function encodeStop({ reason, stopString }: Finish): string {
  const matched = reason === "stop" ? stopString : undefined;
  const name = matched === undefined ? STOP_REASONS[reason] : "stop_sequence";
  return `"stop_reason":"${name}","stop_sequence":${JSON.stringify(matched ?? null)},"stop_details":null,"container":null`;
}

/** In this API, `input_tokens` excludes cached tokens. */
function encodeUsage({ promptTokens, cachedTokens, completionTokens, reasoningTokens, estimated }: Usage): string {
  return JSON.stringify({
    input_tokens: promptTokens - cachedTokens,
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: cachedTokens,
    output_tokens: completionTokens,
    output_tokens_details: { thinking_tokens: reasoningTokens },
    cache_creation: null,
    server_tool_use: null,
    service_tier: null,
    inference_geo: null,
    speed: null,
    estimated: estimated || undefined,
  });
}

const EMPTY_USAGE = encodeUsage(createEmptyUsage());
