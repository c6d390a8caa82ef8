/** For each API, builds the request body and parses a non-streaming response or one stream event. */
import type { RequestPlan } from "./plan.ts";

export interface TokenUsage {
  promptTokens: number;
  completionTokens: number;
}

export interface ReceivedOutput {
  reasoning: string;
  content: string;
  arguments: string;
  /** Set only when the response completes. */
  usage?: TokenUsage;
}

interface ApiClient {
  path: string;
  buildBody(plan: RequestPlan): object;
  parseData(received: ReceivedOutput, data: string): void;
}

const MAX_TOKENS = 4096;

/** Every request has a unique schema, so that an unbounded schema cache would show as memory growth. */
function buildTools({ expectedOutput, requestNumber }: RequestPlan): { name: string; parameters: object }[] {
  const parameters = { type: "object", properties: { text: { type: "string", description: `Note ${requestNumber}` } } };
  return expectedOutput.calls.map(({ name }) => ({ name, parameters }));
}

const chat: ApiClient = {
  path: "/v1/chat/completions",
  buildBody: (plan) => ({
    messages: [{ role: "user", content: plan.question }],
    tools: buildTools(plan).map((tool) => ({ type: "function", function: tool })),
    max_tokens: MAX_TOKENS,
    stream_options: plan.stream ? { include_usage: true } : undefined,
  }),
  parseData(received, data): void {
    if (data === "[DONE]") return;
    const { choices, usage } = JSON.parse(data);
    const message = choices?.[0]?.delta ?? choices?.[0]?.message;
    received.reasoning += message?.reasoning_content ?? "";
    received.content += message?.content ?? "";
    received.arguments += message?.tool_calls?.[0].function.arguments ?? "";
    if (usage) received.usage = { promptTokens: usage.prompt_tokens, completionTokens: usage.completion_tokens };
  },
};

const responses: ApiClient = {
  path: "/v1/responses",
  buildBody: (plan) => ({
    input: plan.question,
    tools: buildTools(plan).map((tool) => ({ type: "function", ...tool, strict: false })),
    max_output_tokens: MAX_TOKENS,
    store: false,
  }),
  parseData(received, data): void {
    const event = JSON.parse(data);
    if (/^response\.reasoning.*\.delta$/.test(event.type)) received.reasoning += event.delta;
    if (event.type === "response.output_text.delta") received.content += event.delta;
    if (event.type === "response.function_call_arguments.delta") received.arguments += event.delta;
    for (const item of event.output ?? []) {
      if (item.type === "reasoning") received.reasoning += (item.content?.[0] ?? item.summary[0]).text;
      if (item.type === "message") received.content += item.content[0].text;
      if (item.type === "function_call") received.arguments += item.arguments;
    }
    const { status, usage } = event.response ?? event;
    if (status === "completed" && usage)
      received.usage = { promptTokens: usage.input_tokens, completionTokens: usage.output_tokens };
  },
};

const messages: ApiClient = {
  path: "/v1/messages",
  buildBody: (plan) => ({
    messages: [{ role: "user", content: plan.question }],
    tools: buildTools(plan).map(({ name, parameters }) => ({ name, input_schema: parameters })),
    max_tokens: MAX_TOKENS,
    thinking: { type: "adaptive" },
  }),
  parseData(received, data): void {
    const { delta, content, usage } = JSON.parse(data);
    for (const block of content ?? (delta ? [delta] : [])) {
      received.reasoning += block.thinking ?? "";
      received.content += block.text ?? "";
      received.arguments += block.partial_json ?? JSON.stringify(block.input) ?? "";
    }
    if (usage) received.usage = { promptTokens: usage.input_tokens, completionTokens: usage.output_tokens };
  },
};

export const API_CLIENTS: Record<RequestPlan["api"], ApiClient> = { chat, responses, messages };
