// Builds a playground request, and reduces its event stream to the state that is displayed. Pure.
import type { Explanation } from "../admin/explain.ts";
import type { FinishReason } from "../core/events.ts";
import { parseJson } from "../core/json/parse.ts";
import type { Json, JsonObject } from "../core/json/value.ts";
import { writeJson } from "../core/json/write.ts";
import type { PlaygroundEvent } from "../core/playground-events.ts";
import type { FormValues } from "./components/form.tsx";

export type RunEvent = ({ type: "prompt" } & Explanation) | PlaygroundEvent;

export interface RunState {
  status: "streaming" | "done" | "stopped" | "failed";
  explanation?: Explanation;
  raw: string;
  reasoning: string;
  content: string;
  calls: { name: string; arguments: string }[];
  finishReason?: FinishReason;
  doneEvent?: Extract<PlaygroundEvent, { type: "done" }>;
  error?: string;
}

export const INITIAL_RUN_STATE: RunState = { status: "streaming", raw: "", reasoning: "", content: "", calls: [] };

export function applyEvent(runState: RunState, event: RunEvent): RunState {
  const { calls } = runState;
  switch (event.type) {
    case "prompt":
      return { ...runState, explanation: event };
    case "raw":
    case "reasoning":
    case "content":
      return { ...runState, [event.type]: runState[event.type] + event.text };
    case "call":
      return { ...runState, calls: [...calls, { name: event.name, arguments: "" }] };
    case "arguments": {
      const last = calls.at(-1);
      if (!last) return runState;
      return { ...runState, calls: calls.with(-1, { ...last, arguments: last.arguments + event.text }) };
    }
    case "finish":
      return { ...runState, finishReason: event.reason };
    case "done":
      return { ...runState, status: "done", doneEvent: event };
    case "error":
      return { ...runState, status: "failed", error: event.message };
  }
}

/** Serializes the form values. Tools keep their key order and number literals, since both appear in the prompt. */
export function buildRequestBody({
  model = "",
  version,
  tenant,
  thinking,
  system,
  message = "",
  tools,
}: FormValues): string {
  const messages = [{ role: "user", content: message }];
  if (system?.trim()) messages.unshift({ role: "system", content: system });
  const request: JsonObject = { model, messages };
  if (thinking) request.thinking = { type: thinking };
  if (tools?.trim()) request.tools = parseTools(tools);
  const body: JsonObject = { request };
  if (version) body.version = version;
  if (tenant?.trim()) body.tenant = tenant.trim();
  return writeJson(body);
}

function parseTools(text: string): Json {
  try {
    const tools = parseJson(text.trim());
    return Array.isArray(tools) ? tools : [tools];
  } catch (cause) {
    throw new Error(`Tools: invalid JSON: ${(cause as Error).message}`, { cause });
  }
}
