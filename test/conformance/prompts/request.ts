/** The part of a Chat Completions request that a prompt depends on. */
import type { JsonObject } from "../../../src/core/json/value.ts";
import { writeJson } from "../../../src/core/json/write.ts";

export type Part = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

export interface Call {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

export interface Tool {
  type: "function";
  function: { name: string; description?: string; parameters?: JsonObject; strict?: boolean };
}

export interface Message {
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content: string | Part[] | null;
  name?: string;
  reasoning_content?: string;
  tool_calls?: Call[];
  tool_call_id?: string;
  tools?: Tool[];
  prefix?: true;
}

export interface Request {
  messages: Message[];
  tools?: Tool[];
  tool_choice?: "auto" | "none" | "required" | { type: "function"; function: { name: string } };
  response_format?:
    | { type: "text" | "json_object" }
    | { type: "json_schema"; json_schema: { name: string; schema: JsonObject } };
  thinking?: { type: "enabled" | "disabled" };
  reasoning_effort?: string | number;
  chat_template_kwargs?: { thinking_effort: null };
}

/** Preserves number literals and key order. Omits undefined fields. */
export function serializeJson(value: object): string {
  return writeJson(omitUndefined(value) as JsonObject);
}

/** Copies only objects that change, since copying a schema would lose its key order. */
function omitUndefined(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map(omitUndefined);
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  const members = Object.entries(value).map(([key, member]) => [key, omitUndefined(member), member] as const);
  if (members.every(([, cleaned, member]) => cleaned !== undefined && cleaned === member)) return value;
  return Object.fromEntries(members.filter(([, cleaned]) => cleaned !== undefined));
}

export function isThinkingEnabled({ thinking, reasoning_effort: effort }: Request, defaultValue: boolean): boolean {
  if (thinking) return thinking.type === "enabled";
  return effort === undefined ? defaultValue : effort !== "none";
}

export function mapMessages(request: Request, transform: (message: Message) => Message): Request {
  return { ...request, messages: request.messages.map(transform) };
}

function mapCalls(request: Request, transform: (call: Call) => Call): Request {
  return mapMessages(request, (message) => ({ ...message, tool_calls: message.tool_calls?.map(transform) }));
}

export function mapArguments(request: Request, transform: (text: string) => string): Request {
  return mapCalls(request, (call) => ({
    ...call,
    function: { ...call.function, arguments: transform(call.function.arguments) },
  }));
}
