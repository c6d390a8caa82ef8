import type { Event, FinishReason, TextEvent, Usage } from "../../core/events.ts";
import type { JsonObject } from "../../core/json/value.ts";
import { ChoicesEncoder, type ChoicesOptions } from "../choices-encoder.ts";
import { encodeLogprob } from "../logprobs.ts";

const TEXT_FIELDS = { reasoning: "reasoning_content", content: "content" } as const;

interface StreamedChoice {
  started: boolean;
  callCount: number;
  finish?: FinishReason;
}

export class ChatEncoder extends ChoicesEncoder {
  readonly #withLogprobs: boolean;
  readonly #choices: StreamedChoice[] = [];

  constructor(options: ChoicesOptions) {
    super(options, "chatcmpl-", "chat.completion.chunk");
    this.#withLogprobs = options.logprobs;
  }

  encodeEvents(index: number, events: Event[]): string {
    this.#choices[index] ??= { started: false, callCount: 0 };
    const choice = this.#choices[index];
    let chunks = "";
    for (const event of events) {
      if (event.type === "finish") {
        // `finish_reason` is deferred to `end`, so that a response never looks complete if another choice then fails.
        choice.finish = event.reason;
      } else if (event.type === "call") {
        const call = { index: choice.callCount++, ...buildToolCall(event.id, event.name) };
        chunks += this.#encodeDelta(index, choice, `"tool_calls":[${JSON.stringify(call)}]`);
      } else if (event.type === "arguments") {
        const call = `{"index":${choice.callCount - 1},"function":{"arguments":${JSON.stringify(event.text)}}}`;
        chunks += this.#encodeDelta(index, choice, `"tool_calls":[${call}]`);
      } else {
        const logprobs = event.logprobs ? `"logprobs":${JSON.stringify(encodeLogprobs([event]))},` : "";
        chunks += this.#encodeDelta(
          index,
          choice,
          `"${TEXT_FIELDS[event.type]}":${JSON.stringify(event.text)}`,
          logprobs,
        );
      }
    }
    return chunks;
  }

  encodeStreamEnd(usage: Usage): string {
    const roleChunks = this.#choices.map((choice, index) =>
      choice.started ? "" : this.#encodeDelta(index, choice, '"content":""'),
    );
    const finishChoices = this.#choices.map(
      ({ finish }, index) => `{"index":${index},"delta":{},"finish_reason":"${finish}"}`,
    );
    return roleChunks.join("") + this.encodeFinalChunks(finishChoices, usage);
  }

  encodeNonStreaming(choices: Event[][], usage: Usage): string {
    const folded = choices.map((events, index) => foldChoice(index, events, this.#withLogprobs));
    return this.encodeBody("chat.completion", folded, usage);
  }

  #encodeDelta(index: number, choice: StreamedChoice, members: string, logprobs = ""): string {
    const role = choice.started ? "" : '"role":"assistant",';
    choice.started = true;
    return this.encodeChunk(`{"index":${index},"delta":{${role}${members}},${logprobs}"finish_reason":null}`);
  }
}

function buildToolCall(
  id: string,
  name: string,
): { id: string; type: "function"; function: { name: string; arguments: string } } {
  return { id, type: "function", function: { name, arguments: "" } };
}

function foldChoice(index: number, events: Event[], withLogprobs: boolean): object {
  const text = { reasoning: "", content: "" };
  const calls: ReturnType<typeof buildToolCall>[] = [];
  let finish: FinishReason | undefined;
  for (const event of events) {
    const lastCall = calls.at(-1);
    if (event.type === "finish") finish = event.reason;
    else if (event.type === "call") calls.push(buildToolCall(event.id, event.name));
    else if (event.type !== "arguments") text[event.type] += event.text;
    else if (lastCall) lastCall.function.arguments += event.text;
  }
  const message = {
    role: "assistant",
    content: text.content || (calls.length > 0 ? null : ""),
    reasoning_content: text.reasoning || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    refusal: null,
  };
  const logprobs = withLogprobs ? encodeLogprobs(events.filter((event) => "logprobs" in event) as TextEvent[]) : null;
  return { index, message, logprobs, finish_reason: finish };
}

function encodeLogprobs(events: TextEvent[]): JsonObject {
  const lists: Record<string, JsonObject[]> = { content: [] };
  for (const { type, logprobs = [] } of events) {
    const list = lists[TEXT_FIELDS[type]] ?? [];
    list.push(...logprobs.map((token) => encodeLogprob(token, null)));
    lists[TEXT_FIELDS[type]] = list;
  }
  return { ...lists, refusal: null };
}
