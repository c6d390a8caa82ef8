// The model was trained on these texts, so they must match byte for byte.
import type { ToolChoice } from "../../core/conversation.ts";
import type { Effort } from "../../core/effort.ts";

export const TOOLS = "# Tools\nHere are the available tools, described in JSONSchema.\n";

export const ADDITIONAL_TOOLS = `## New Tools Available
The system dynamically extends the toolset via lazy-loading.
You have access to all existing and extended tools.
Here are the specs for the extended tools.
`;

/** Moonshot has no instruction for a named `tool_choice`, so only the grammar enforces it. */
export const TOOL_CHOICES: Partial<Record<ToolChoice["mode"], string>> = {
  required: "The system is invoked with `tool_choice=required`.\nYou MUST call tools in the next message.",
  none: "The system is invoked with `tool_choice=none`.\nYou MUST NOT call any tools in the next message.",
};

const RAW_JSON =
  "Your response must be raw JSON data without markdown code blocks (```json) or any additional formatting.";

export const JSON_OBJECT = `The system is invoked with \`response_format=json_object\`.\n${RAW_JSON}`;

export const RESPONSE_SCHEMA = `The system is invoked with \`response_format=json_schema\`.
${RAW_JSON}
The JSON data must match the following schema:`;

export function buildEffortInstruction(effort: Effort): string {
  return `\`thinking_effort\` guides on how much to think in your thinking channel (not including the response channel), supported values include \`low\`, \`medium\`, \`high\`, and \`max\`.
Now the system is invoked with \`thinking_effort=${effort}\`.`;
}
