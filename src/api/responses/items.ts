// Output items of a response. Each accumulates its text, and serializes itself as JSON and as stream events.

import { parseCustomInput } from "../../core/custom-tool.ts";
import type { TokenLogprob } from "../../core/events.ts";
import { generateId } from "../../core/ids.ts";
import type { ReasoningCipher } from "../../core/reasoning-cipher.ts";
import { encodeLogprob } from "../logprobs.ts";
import type { QualifiedToolName } from "./tools.ts";

export type ItemStatus = "in_progress" | "completed" | "incomplete";

/** Formats one stream event from its `type` and its other members as JSON text. */
export type EventFormatter = (type: string, members: string) => string;

export abstract class OutputItem {
  abstract readonly eventType: "reasoning" | "content" | "arguments";
  status: ItemStatus = "in_progress";
  protected text = "";
  protected readonly id: string;
  /** The `item_id` and `output_index` members, as JSON text. */
  protected readonly referenceMembers: string;
  readonly #index: number;

  constructor(idPrefix: string, index: number) {
    this.id = generateId(idPrefix);
    this.#index = index;
    this.referenceMembers = `"item_id":"${this.id}","output_index":${index}`;
  }

  appendText(text: string, _logprobs?: TokenLogprob[]): void {
    this.text += text;
  }

  encodeStartEvents(formatEvent: EventFormatter): string {
    return formatEvent("response.output_item.added", `"output_index":${this.#index},"item":${this.serialize(true)}`);
  }

  encodeDoneEvents(formatEvent: EventFormatter): string {
    return formatEvent("response.output_item.done", `"output_index":${this.#index},"item":${this.serialize()}`);
  }

  abstract encodeDelta(formatEvent: EventFormatter, text: string, logprobs?: TokenLogprob[]): string;

  /** `omitContent` omits the content part, which is streamed in a separate event. */
  abstract serialize(omitContent?: boolean): string;
}

/** An item with one content part. */
abstract class TextItem extends OutputItem {
  protected readonly partReferenceMembers = `${this.referenceMembers},"content_index":0`;

  override encodeStartEvents(formatEvent: EventFormatter): string {
    return (
      super.encodeStartEvents(formatEvent) +
      formatEvent("response.content_part.added", `${this.partReferenceMembers},"part":${this.serializePart()}`)
    );
  }

  override encodeDoneEvents(formatEvent: EventFormatter): string {
    return (
      formatEvent("response.content_part.done", `${this.partReferenceMembers},"part":${this.serializePart()}`) +
      super.encodeDoneEvents(formatEvent)
    );
  }

  protected abstract serializePart(): string;
}

export class ReasoningItem extends TextItem {
  readonly eventType = "reasoning";
  readonly #cipher: ReasoningCipher;
  #encryptedContent: string | undefined;

  constructor(index: number, cipher: ReasoningCipher) {
    super("rs_", index);
    this.#cipher = cipher;
  }

  encodeDelta(formatEvent: EventFormatter, text: string): string {
    return formatEvent("response.reasoning_text.delta", `${this.partReferenceMembers},"delta":${JSON.stringify(text)}`);
  }

  override encodeDoneEvents(formatEvent: EventFormatter): string {
    const members = `${this.partReferenceMembers},"text":${JSON.stringify(this.text)}`;
    return formatEvent("response.reasoning_text.done", members) + super.encodeDoneEvents(formatEvent);
  }

  /** `encrypted_content` is sent regardless of `include`, because some clients send back only that field. */
  serialize(omitContent = false): string {
    if (this.status !== "in_progress") this.#encryptedContent ??= this.#cipher.encrypt(this.text);
    const encryptedMember = this.#encryptedContent ? `,"encrypted_content":"${this.#encryptedContent}"` : "";
    return `{"id":"${this.id}","type":"reasoning","status":"${this.status}","summary":[],"content":[${omitContent ? "" : this.serializePart()}]${encryptedMember}}`;
  }

  protected serializePart(): string {
    return `{"type":"reasoning_text","text":${JSON.stringify(this.text)}}`;
  }
}

export class MessageItem extends TextItem {
  readonly eventType = "content";
  /** The items of the `logprobs` array as JSON text, since a stream repeats them in four events. */
  #logprobs = "";

  constructor(index: number) {
    super("msg_", index);
  }

  override appendText(text: string, logprobs?: TokenLogprob[]): void {
    this.text += text;
    if (logprobs?.length) this.#logprobs += (this.#logprobs && ",") + serializeLogprobs(logprobs).slice(1, -1);
  }

  encodeDelta(formatEvent: EventFormatter, text: string, logprobs?: TokenLogprob[]): string {
    const members = `${this.partReferenceMembers},"delta":${JSON.stringify(text)},"logprobs":${serializeLogprobs(logprobs)}`;
    return formatEvent("response.output_text.delta", members);
  }

  override encodeDoneEvents(formatEvent: EventFormatter): string {
    return (
      formatEvent("response.output_text.done", `${this.partReferenceMembers},${this.#serializeTextMembers()}`) +
      super.encodeDoneEvents(formatEvent)
    );
  }

  serialize(omitContent = false): string {
    return `{"id":"${this.id}","type":"message","status":"${this.status}","role":"assistant","content":[${omitContent ? "" : this.serializePart()}]}`;
  }

  protected serializePart(): string {
    return `{"type":"output_text",${this.#serializeTextMembers()},"annotations":[]}`;
  }

  #serializeTextMembers(): string {
    return `"text":${JSON.stringify(this.text)},"logprobs":[${this.#logprobs}]`;
  }
}

export class FunctionCallItem extends OutputItem {
  readonly eventType = "arguments";
  readonly #callMembers: string;

  constructor(index: number, callId: string, toolName: QualifiedToolName) {
    super("fc_", index);
    this.#callMembers = serializeCallMembers(callId, toolName);
  }

  encodeDelta(formatEvent: EventFormatter, text: string): string {
    return formatEvent(
      "response.function_call_arguments.delta",
      `${this.referenceMembers},"delta":${JSON.stringify(text)}`,
    );
  }

  override encodeDoneEvents(formatEvent: EventFormatter): string {
    const members = `${this.referenceMembers},${this.#callMembers},"arguments":${JSON.stringify(this.text)}`;
    return formatEvent("response.function_call_arguments.done", members) + super.encodeDoneEvents(formatEvent);
  }

  serialize(): string {
    return `{"id":"${this.id}","type":"function_call","status":"${this.status}",${this.#callMembers},"arguments":${JSON.stringify(this.text)}}`;
  }
}

/** The input is sent in one delta on close, because it can be extracted only from the complete arguments. */
export class CustomCallItem extends OutputItem {
  readonly eventType = "arguments";
  readonly #callMembers: string;
  #input: string | undefined;

  constructor(index: number, callId: string, toolName: QualifiedToolName) {
    super("ctc_", index);
    this.#callMembers = serializeCallMembers(callId, toolName);
  }

  encodeDelta(): string {
    return "";
  }

  override encodeDoneEvents(formatEvent: EventFormatter): string {
    return (
      formatEvent(
        "response.custom_tool_call_input.delta",
        `${this.referenceMembers},"delta":${this.#serializeInput()}`,
      ) +
      formatEvent(
        "response.custom_tool_call_input.done",
        `${this.referenceMembers},"input":${this.#serializeInput()}`,
      ) +
      super.encodeDoneEvents(formatEvent)
    );
  }

  serialize(): string {
    return `{"id":"${this.id}","type":"custom_tool_call","status":"${this.status}",${this.#callMembers},"input":${this.#serializeInput()}}`;
  }

  #serializeInput(): string {
    if (this.status === "in_progress") return '""';
    this.#input ??= JSON.stringify(parseCustomInput(this.text));
    return this.#input;
  }
}

function serializeCallMembers(callId: string, { name, namespace }: QualifiedToolName): string {
  return JSON.stringify({ call_id: callId, name, namespace }).slice(1, -1);
}

/** Unlike in Chat Completions, `bytes` is never null. */
function serializeLogprobs(tokens: TokenLogprob[] | undefined): string {
  if (!tokens?.length) return "[]";
  return JSON.stringify(tokens.map((token) => encodeLogprob(token, [])));
}
