import type { Effort } from "./effort.ts";
import type { JsonObject } from "./json/value.ts";

/** A client's request, independent of the API. Every decoder produces one. */
export interface Conversation {
  model: string;
  messages: Message[];
  /** Replaces `messages`: the exact prompt text. Its output is not parsed for reasoning or tool calls. */
  rawPrompt?: string;
  /** The start of the response, written by the client for the model to continue. */
  prefill?: Prefill;
  tools: Tool[];
  toolChoice: ToolChoice;
  parallelCalls: boolean;
  format?: ResponseFormat;
  /** Undefined if the request does not set it, so that the default of the version or the family applies. */
  thinking?: boolean;
  effort?: Effort;
  /** The maximum number of reasoning tokens. */
  thinkingBudget?: number;
  /** Chat template variables. Only those that the version's `templateKwargs` allows are passed to the template. */
  templateKwargs?: JsonObject;
  sampling: Sampling;
  stop: string[];
  choices: number;
  /** The number of top alternatives for each token. Undefined if the request does not ask for log probabilities. */
  logprobs?: number;
  stream: boolean;
  /** The encoder retains the whole output in memory, even when streaming. */
  retainsOutput?: boolean;
  /** Restricts the tenant's prefix cache namespace to one end user. */
  cacheUser?: string;
  /** The client's affinity key: requests that share it are routed to the same cluster. */
  cacheKey?: string;
}

export type Message = SystemMessage | UserMessage | AssistantMessage | ToolResult | ToolDeclaration;

interface SystemMessage {
  role: "system";
  name?: string;
  parts: Part[];
}

interface UserMessage {
  role: "user";
  name?: string;
  parts: Part[];
}

export interface AssistantMessage {
  role: "assistant";
  name?: string;
  reasoning: string;
  parts: Part[];
  calls: ToolCall[];
}

export interface ToolResult {
  role: "tool";
  callId: string;
  name?: string;
  parts: Part[];
}

/** Tools that are declared in the middle of the conversation. */
export interface ToolDeclaration {
  role: "tools";
  tools: Tool[];
}

export type Part = { type: "text"; text: string } | { type: "image"; url: string };

export interface Prefill {
  name?: string;
  reasoning: string;
  content: string;
}

export interface ToolCall {
  id: string;
  name: string;
  /** JSON text as the model wrote it, which need not be valid. */
  arguments: string;
}

export interface Tool {
  name: string;
  description?: string;
  parameters?: JsonObject;
  strict: boolean;
  /** For a custom tool, the Lark grammar that its input must match. */
  larkGrammar?: string;
  /** The original `{type, function}` entry, for families that render it into the prompt verbatim. */
  declaration: JsonObject;
}

export interface ToolChoice {
  mode: "auto" | "required" | "named" | "none";
  /** The names of the tools that may be called. Mode "named" has exactly one. */
  allowedNames?: string[];
}

/** `strict: false` opts out of output validation. The grammar still applies. */
export type ResponseFormat = { type: "json_object" } | { type: "json_schema"; schema: JsonObject; strict?: false };

export interface Sampling {
  maxTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  minP?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
  repetitionPenalty?: number;
  seed?: bigint;
  logitBias?: Record<string, number>;
}

/** Returns the request's `tools` and those declared in `messages`. */
export function getAllTools({ tools, messages }: Pick<Conversation, "tools" | "messages">): Tool[] {
  return tools.concat(...messages.filter((message) => message.role === "tools").map((message) => message.tools));
}
