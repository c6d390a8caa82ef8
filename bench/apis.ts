/** Translates a Chat Completions request to each supported API, and extracts the text from its response. */

export interface Api {
  id: string;
  path: string;
  translateRequest(chatBody: Buffer): Buffer;
  /** Returns the text of a non-streaming response, or the text or tool call arguments of one stream event. */
  extractText(data: string): string;
}

interface ChatMessage {
  role: string;
  content: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

interface ChatBody {
  model: string;
  max_tokens: number;
  stream?: boolean;
  messages: ChatMessage[];
  tools?: { function: { name: string; description: string; parameters: object; strict?: boolean } }[];
}

function createTranslator(translate: (chat: ChatBody) => object): Api["translateRequest"] {
  return (body) => Buffer.from(JSON.stringify(translate(JSON.parse(body.toString()))));
}

export const CHAT: Api = {
  id: "chat",
  path: "/v1/chat/completions",
  translateRequest: (body) => body,
  extractText(data): string {
    const choice = data === "[DONE]" ? undefined : JSON.parse(data).choices?.[0];
    const message = choice?.delta ?? choice?.message;
    return message?.tool_calls?.[0].function.arguments ?? message?.content ?? "";
  },
};

export const RESPONSES: Api = {
  id: "responses",
  path: "/v1/responses",
  translateRequest: createTranslator(({ model, max_tokens, stream, messages, tools }) => ({
    model,
    stream,
    store: false,
    max_output_tokens: max_tokens,
    tools: tools?.map((tool) => ({ type: "function", strict: false, ...tool.function })),
    input: messages.flatMap(toResponsesItems),
  })),
  extractText(data): string {
    const { type, delta, output } = JSON.parse(data);
    const isDelta = type === "response.output_text.delta" || type === "response.function_call_arguments.delta";
    return isDelta ? delta : (output?.[0]?.content[0].text ?? "");
  },
};

function toResponsesItems({ role, content: text, tool_calls: calls = [], tool_call_id }: ChatMessage): object[] {
  if (role === "tool") return [{ type: "function_call_output", call_id: tool_call_id, output: text }];
  return [
    { type: "message", role, content: [{ type: role === "assistant" ? "output_text" : "input_text", text }] },
    ...calls.map((call) => ({ type: "function_call", call_id: call.id, ...call.function })),
  ];
}

export const MESSAGES: Api = {
  id: "messages",
  path: "/v1/messages",
  translateRequest: createTranslator(({ model, max_tokens, stream, messages: [system, ...turns], tools }) => ({
    model,
    stream,
    max_tokens,
    system: system?.content,
    tools: tools?.map(({ function: { parameters, ...definition } }) => ({ ...definition, input_schema: parameters })),
    messages: turns.map(toAnthropicMessage),
  })),
  extractText(data): string {
    const { delta, content } = JSON.parse(data);
    return delta?.partial_json ?? (delta ?? content?.[0])?.text ?? "";
  },
};

export const APIS = [CHAT, RESPONSES, MESSAGES];

function toAnthropicMessage({ role, content, tool_calls: calls = [], tool_call_id }: ChatMessage): object {
  if (role === "tool") return { role: "user", content: [{ type: "tool_result", tool_use_id: tool_call_id, content }] };
  const toolUses = calls.map(({ id, function: { name, arguments: text } }) => ({
    type: "tool_use",
    id,
    name,
    input: JSON.parse(text),
  }));
  return { role, content: [{ type: "text", text: content }, ...toolUses] };
}
