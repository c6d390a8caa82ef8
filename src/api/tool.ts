import type { Tool } from "../core/conversation.ts";
import type { JsonObject } from "../core/json/value.ts";

export interface FunctionDefinition {
  name: string;
  description?: string | null;
  parameters?: JsonObject | null;
  strict?: boolean | null;
}

/** Builds a tool with a Chat Completions declaration, so that every API renders the same prompt. */
export function buildFunctionTool({ name, description, parameters, strict }: FunctionDefinition): Tool {
  const definition: JsonObject = { name };
  if (description != null) definition.description = description;
  if (parameters != null) definition.parameters = parameters;
  if (strict != null) definition.strict = strict;
  return {
    name,
    description: description ?? undefined,
    parameters: parameters ?? undefined,
    strict: strict ?? false,
    declaration: { type: "function", function: definition },
  };
}
