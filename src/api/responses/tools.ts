// Models support only a flat list of functions. A namespace becomes a name prefix, and a custom tool becomes a function
// with one string parameter.
import type { Tool } from "../../core/conversation.ts";
import type { JsonObject } from "../../core/json/value.ts";
import { buildFunctionTool, type FunctionDefinition } from "../tool.ts";
import type { CallableTool, RequestTool } from "./schema.ts";

/** A tool's name and namespace, as the client sends them. */
export interface QualifiedToolName {
  name: string;
  namespace?: string | null;
}

/** Maps a name in the prompt to the client's name, for namespaced and custom tools. */
export type ToolNameMap = Map<string, QualifiedToolName & { isCustom: boolean }>;

const CUSTOM_INPUT: JsonObject = { type: "string", description: "The tool's whole input, as raw text." };
/** A named group in Rust and Python syntax, which xgrammar cannot parse. */
const NAMED_GROUP = /(?<!\\)\(\?P<\w+>/g;

export function flattenToolName({ name, namespace }: QualifiedToolName): string {
  if (!namespace) return name;
  return namespace.endsWith("__") ? namespace + name : `${namespace}__${name}`;
}

export function decodeTools(tools: RequestTool[], toolNames: ToolNameMap): Tool[] {
  return tools.flatMap((tool) => {
    if (tool === null) return [];
    if (tool.type !== "namespace") return decodeTool(tool, toolNames);
    // Only the first member carries the namespace's description, which can be long.
    const namespaceDescription = tool.description ? `About the ${tool.name} tools: ${tool.description}` : undefined;
    return tool.tools.map((member, index) =>
      decodeTool(member, toolNames, tool.name, index === 0 ? namespaceDescription : undefined),
    );
  });
}

function decodeTool(
  tool: CallableTool,
  toolNames: ToolNameMap,
  namespace?: string,
  namespaceDescription?: string,
): Tool {
  const name = flattenToolName({ name: tool.name, namespace });
  const isCustom = tool.type === "custom";
  if (isCustom || namespace) toolNames.set(name, { name: tool.name, namespace, isCustom });

  const grammar =
    isCustom && tool.format?.type === "grammar"
      ? `The input must match this ${tool.format.syntax} grammar:\n${tool.format.definition}`
      : undefined;
  const description =
    namespaceDescription || grammar
      ? [namespaceDescription, tool.description, grammar].filter(Boolean).join("\n\n")
      : tool.description;
  const { parameters, strict } = isCustom ? buildCustomToolParameters(tool) : tool;
  const decoded = buildFunctionTool({ name, description, parameters, strict });
  if (isCustom && tool.format?.type === "grammar" && tool.format.syntax === "lark")
    decoded.larkGrammar = tool.format.definition;
  return decoded;
}

/** A regex is enforced as the pattern of a strict argument. A cluster cannot enforce Lark, so the gateway validates it. */
function buildCustomToolParameters({
  format,
}: CallableTool & { type: "custom" }): Pick<FunctionDefinition, "parameters" | "strict"> {
  const regex = format?.type === "grammar" && format.syntax === "regex" ? format.definition : undefined;
  const input = regex ? { ...CUSTOM_INPUT, pattern: `^(${regex.replace(NAMED_GROUP, "(")})$` } : CUSTOM_INPUT;
  return {
    parameters: { type: "object", properties: { input }, required: ["input"], additionalProperties: false },
    strict: regex ? true : undefined,
  };
}

export function encodeCustomArguments(input: string): string {
  return `{"input": ${JSON.stringify(input)}}`;
}
