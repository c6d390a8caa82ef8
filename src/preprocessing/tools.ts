import { type Conversation, getAllTools, type Message, type Tool } from "../core/conversation.ts";
import { createBadRequestError } from "../core/errors.ts";
import { assertWithinLimit } from "../core/request-limits.ts";

const MAX_TOOLS = 4096;

interface FilteredTools extends Pick<Conversation, "messages" | "tools"> {
  /** All tools of the request, before filtering. */
  declared: Tool[];
  /** Calls to these tools are never returned to the client. */
  blockedToolNames: Set<string>;
}

/** Removes the tools that are in the tenant's `deny` list, or that `tool_choice` excludes. */
export function filterTools(conversation: Conversation, deny: string[]): FilteredTools {
  const { mode, allowedNames } = conversation.toolChoice;
  const declared = getAllTools(conversation);
  assertWithinLimit("tools", "tools", declared.length, MAX_TOOLS);
  const names = collectUniqueNames(declared);
  // A namespace or an MCP server adds a `PREFIX__` to a tool's name, which must not bypass `deny`.
  const denied = new Set(
    deny.flatMap((deniedName) => [deniedName, ...[...names].filter((name) => name.endsWith(`__${deniedName}`))]),
  );
  for (const name of allowedNames ?? []) {
    if (denied.has(name)) throw createBadRequestError("tool_choice", `This API key may not use the tool "${name}".`);
    if (!names.has(name))
      throw createBadRequestError("tool_choice", `tool_choice names "${name}", which is not among the tools.`);
  }

  const chosen = allowedNames ? new Set(allowedNames) : names;
  const isAllowed = ({ name }: Tool): boolean => chosen.has(name) && !denied.has(name);
  if (mode === "required" && !declared.some(isAllowed)) {
    throw createBadRequestError("tool_choice", "tool_choice is required, but there is no tool to call.");
  }

  // A named choice is enforced by its grammar. `allowed_tools` may have no grammar, and the history can still contain
  // calls to the other tools, so those are blocked in the output.
  const excluded = mode === "named" ? [] : [...names].filter((name) => !chosen.has(name));
  return {
    declared,
    blockedToolNames: new Set([...denied, ...excluded]),
    tools: conversation.tools.filter(isAllowed),
    messages: conversation.messages
      .map(
        (message): Message =>
          message.role === "tools" ? { ...message, tools: message.tools.filter(isAllowed) } : message,
      )
      .filter((message) => message.role !== "tools" || message.tools.length > 0),
  };
}

function collectUniqueNames(tools: Tool[]): Set<string> {
  const names = new Set<string>();
  for (const { name } of tools) {
    if (names.has(name)) throw createBadRequestError("tools", `Two tools are named "${name}".`);
    names.add(name);
  }
  return names;
}
