import {
  type Conversation,
  getAllTools,
  type Message,
  type Prefill,
  type ToolChoice,
} from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import type { ReasoningCipher } from "../../core/reasoning-cipher.ts";
import { DeferredToolSet } from "./deferred-tools.ts";
import { declareTools, decodeHistory } from "./history.ts";
import type { MessagesRequest } from "./schema.ts";

export function decodeMessages(request: MessagesRequest, cipher: ReasoningCipher): Conversation {
  const { thinking, tool_choice: choice } = request;
  const toolSet = new DeferredToolSet(request.tools ?? []);
  const messages = decodeHistory(request, toolSet, cipher);
  const prefill = takePrefill(request, messages);
  if (choice?.type === "tool") toolSet.loadTool(choice.name);
  declareTools(messages, toolSet.takeNewlyLoaded());

  const effort = getRequestedEffort(request);
  const format = request.output_config?.format ?? request.output_format;
  return {
    model: request.model,
    messages,
    prefill,
    tools: toolSet.initialTools,
    toolChoice: decodeToolChoice(choice, toolSet, messages),
    parallelCalls: !choice?.disable_parallel_tool_use,
    format,
    thinking: thinking ? thinking.type === "enabled" || thinking.type === "adaptive" : inferThinking(effort),
    effort: effort === "none" ? undefined : effort,
    thinkingBudget: thinking?.budget_tokens ?? undefined,
    sampling: {
      maxTokens: request.max_tokens,
      temperature: request.temperature,
      topP: request.top_p,
      topK: request.top_k,
    },
    stop: request.stop_sequences ?? [],
    choices: 1,
    stream: request.stream ?? false,
    cacheUser: request.metadata?.user_id ?? undefined,
  };
}

/** Removes and returns a trailing assistant message. */
function takePrefill(request: MessagesRequest, messages: Message[]): Prefill | undefined {
  const last = messages.at(-1);
  if (request.messages.at(-1)?.role !== "assistant" || last?.role !== "assistant") return undefined;
  if (last.calls.length > 0) {
    const param = `messages[${request.messages.length - 1}]`;
    throw createBadRequestError(param, `${param}: a tool_use block requires a tool_result in the next message`);
  }
  messages.pop();
  return {
    reasoning: last.reasoning,
    content: last.parts.map((part) => (part.type === "text" ? part.text : "")).join(""),
  };
}

function decodeToolChoice(
  choice: MessagesRequest["tool_choice"],
  toolSet: DeferredToolSet,
  messages: Message[],
): ToolChoice {
  if (choice?.type === "tool") return { mode: "named", allowedNames: [choice.name] };
  const mode = choice?.type === "any" ? "required" : (choice?.type ?? "auto");
  if (toolSet.removedNames.size === 0) return { mode };
  const names = getAllTools({ tools: toolSet.initialTools, messages }).map(({ name }) => name);
  return { mode, allowedNames: names.filter((name) => !toolSet.removedNames.has(name)) };
}

type RequestedEffort = Conversation["effort"] | "none";

/** The last system message that sets `output_config.effort` overrides the request's value. */
function getRequestedEffort({ messages, output_config: config }: MessagesRequest): RequestedEffort {
  let effort = config?.effort;
  for (const message of messages) if (message.role === "system") effort = message.output_config?.effort ?? effort;
  return effort ?? undefined;
}

function inferThinking(effort: RequestedEffort): boolean | undefined {
  return effort === undefined ? undefined : effort !== "none";
}
