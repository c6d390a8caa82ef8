import type { Tool } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";
import { writeJson } from "../../core/json/write.ts";
import { buildFunctionTool } from "../tool.ts";
import type { MessagesTool, ToolChange } from "./schema.ts";

/** A request's tools. A tool with `defer_loading` is omitted from the prompt until the conversation loads it. */
export class DeferredToolSet {
  readonly #initial: Tool[] = [];
  readonly #deferred = new Map<string, Tool>();
  readonly #removed = new Set<string>();
  #newlyLoaded: Tool[] = [];

  constructor(tools: MessagesTool[]) {
    // `defer_loading` is ignored unless the client can run a tool search; otherwise those tools could never be loaded.
    const canSearch =
      tools.some((tool) => isClientTool(tool) && !tool.defer_loading) &&
      !tools.some(({ type }) => type?.startsWith("tool_search_tool"));
    for (const tool of tools) {
      if (!isClientTool(tool)) continue;
      if (!canSearch || !tool.defer_loading) this.#initial.push(decodeTool(tool));
      else if (this.#deferred.has(tool.name))
        throw createBadRequestError("tools", `Two tools are named "${tool.name}".`);
      else this.#deferred.set(tool.name, decodeTool(tool));
    }
  }

  /** The tools that are declared at the start of the prompt. */
  get initialTools(): Tool[] {
    return this.#initial;
  }

  /** The names of the tools that a `tool_removal` block has removed. */
  get removedNames(): ReadonlySet<string> {
    return this.#removed;
  }

  loadTool(name: string): void {
    const tool = this.#deferred.get(name);
    if (tool) this.#newlyLoaded.push(tool);
    this.#deferred.delete(name);
    this.#removed.delete(name);
  }

  applyChange({ type, tool }: ToolChange): void {
    if (tool.type === "tool_reference") {
      if (type === "tool_addition") this.loadTool(tool.name);
      else this.#removed.add(tool.name);
    } else if (tool.type === "tool_definition" && isClientTool(tool.definition)) {
      this.#deferred.set(tool.definition.name, decodeTool(tool.definition));
      this.loadTool(tool.definition.name);
    }
  }

  /** Returns the tools that were loaded since the previous call. */
  takeNewlyLoaded(): Tool[] {
    return this.#newlyLoaded.splice(0);
  }
}

/** A tool whose `type` is not "custom" is a server tool, which only Anthropic can run. */
function isClientTool(tool: MessagesTool): tool is MessagesTool & { name: string } {
  return (tool.type ?? "custom") === "custom";
}

function decodeTool(tool: MessagesTool & { name: string }): Tool {
  const { name, input_schema: parameters, input_examples: examples, strict } = tool;
  const description = examples?.length
    ? `${tool.description ?? ""}\n\nExample inputs: ${writeJson(examples)}`.trimStart()
    : tool.description;
  return buildFunctionTool({ name, description, parameters, strict });
}
