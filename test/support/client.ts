import { createParser } from "eventsource-parser";
import type { ChatCompletion, ChatCompletionChunk } from "openai/resources/chat/completions";

/** A completion's first choice, normalized so that streaming and non-streaming results can be compared. */
export interface ChatResult {
  reasoning: string;
  content: string;
  calls: { name: string; arguments: string }[];
  finish: string | null;
}

type WithReasoning = { reasoning_content?: string | null };

/** One tenant's plain HTTP client. A chat request without `messages` gets the user message "Hi". */
export class Client {
  readonly baseURL: string;
  readonly apiKey: string;

  constructor(url: string, apiKey: string) {
    this.baseURL = `${url}/v1`;
    this.apiKey = apiKey;
  }

  /** A string `body` is sent verbatim. */
  post(body: object | string, init: { headers?: Record<string, string>; signal?: AbortSignal } = {}) {
    return fetch(`${this.baseURL}/chat/completions`, {
      ...init,
      method: "POST",
      headers: { authorization: `Bearer ${this.apiKey}`, "content-type": "application/json", ...init.headers },
      body: typeof body === "string" ? body : JSON.stringify({ messages: [{ role: "user", content: "Hi" }], ...body }),
    });
  }

  async complete(body: object): Promise<ChatCompletion> {
    return (await requireOk(this.post(body))).json() as Promise<ChatCompletion>;
  }

  /** Yields chunks as they arrive. Throws on an error event, or if the stream ends without `[DONE]`. */
  async *chunks(body: object): AsyncGenerator<ChatCompletionChunk> {
    for await (const data of readSseData(await requireOk(this.post({ ...body, stream: true })))) {
      if (data === "[DONE]") return;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(`The stream failed: ${data}`);
      yield chunk;
    }
    throw new Error("The stream ended without [DONE].");
  }

  /** Returns the first choice of a non-streaming request. */
  async chat(body: object): Promise<ChatResult> {
    const { message, finish_reason } = (await this.complete(body)).choices[0] as ChatCompletion.Choice;
    return {
      reasoning: (message as WithReasoning).reasoning_content ?? "",
      content: message.content ?? "",
      calls: (message.tool_calls ?? []).flatMap((call) => (call.type === "function" ? [call.function] : [])),
      finish: finish_reason,
    };
  }

  /** Returns the first choice, accumulated from a stream. Calls `onProgress` after each chunk. */
  async stream(body: object, onProgress?: (partial: ChatResult) => void): Promise<ChatResult> {
    const result: ChatResult = { reasoning: "", content: "", calls: [], finish: null };
    for await (const { choices } of this.chunks(body)) {
      for (const choice of choices) if (choice.index === 0) applyDelta(result, choice);
      onProgress?.(result);
    }
    return result;
  }
}

/** The `data` of each server-sent event. */
export async function* readSseData(response: Response): AsyncGenerator<string> {
  const pendingEvents: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => pendingEvents.push(data) });
  for await (const text of (response.body as ReadableStream<Uint8Array>).pipeThrough(new TextDecoderStream())) {
    parser.feed(text);
    yield* pendingEvents.splice(0);
  }
}

async function requireOk(pending: Promise<Response>) {
  const response = await pending;
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  return response;
}

function applyDelta(result: ChatResult, { delta, finish_reason }: ChatCompletionChunk.Choice) {
  result.reasoning += (delta as WithReasoning).reasoning_content ?? "";
  result.content += delta.content ?? "";
  result.finish = finish_reason ?? result.finish;
  for (const { index, function: fragment } of delta.tool_calls ?? []) {
    const call = result.calls[index] ?? { name: "", arguments: "" };
    result.calls[index] = {
      name: call.name + (fragment?.name ?? ""),
      arguments: call.arguments + (fragment?.arguments ?? ""),
    };
  }
}
