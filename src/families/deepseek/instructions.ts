// The models were trained on these texts, so they must match byte for byte.
import type { DsmlTags } from "./markup.ts";

/** The text before and after the list of tool schemas. */
export interface ToolInstructions {
  before: string;
  after: string;
}

export const V32_TOOL_INSTRUCTIONS: ToolInstructions = {
  before: `## Tools

You have access to a set of tools you can use to answer the user's question.
You can invoke functions by writing a "<｜DSML｜function_calls>" block like the following as part of your reply to the user:
<｜DSML｜function_calls>
<｜DSML｜invoke name="$FUNCTION_NAME">
<｜DSML｜parameter name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</｜DSML｜parameter>
...
</｜DSML｜invoke>
<｜DSML｜invoke name="$FUNCTION_NAME2">
...
</｜DSML｜invoke>
</｜DSML｜function_calls>

String and scalar parameters should be specified as is without any escaping or quotes, while lists and objects should use JSON format. The "string" attribute should be set to "true" for string type parameters and "false" for other types (numbers, booleans, arrays, objects).

If the thinking_mode is enabled, then after function results you should strongly consider outputting a thinking block. Here is an example:

<｜DSML｜function_calls>
...
</｜DSML｜function_calls>

<function_results>
...
</function_results>

<think>...thinking about results</think>

Here are the functions available in JSONSchema format:
<functions>
`,
  after: "\n</functions>\n",
};

export function buildV4ToolInstructions({ block, invoke, parameter }: DsmlTags): ToolInstructions {
  return {
    before: `## Tools

You have access to a set of tools to help answer the user's question. You can invoke tools by writing a "<${block}>" block like the following:

<${block}>
<${invoke} name="$TOOL_NAME">
<${parameter} name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</${parameter}>
...
</${invoke}>
<${invoke} name="$TOOL_NAME2">
...
</${invoke}>
</${block}>

String parameters should be specified as is and set \`string="true"\`. For all other types (numbers, booleans, arrays, objects), pass the value in JSON format and set \`string="false"\`.

If thinking_mode is enabled (triggered by <think>), you MUST output your complete reasoning inside <think>...</think> BEFORE any tool calls or final response.

Otherwise, output directly after </think> with tool calls or final response.

### Available Tool Schemas

`,
    after: "\n\nYou MUST strictly follow the above defined tool name and parameter schemas to invoke tool calls.\n",
  };
}

export const RESPONSE_SCHEMA = "## Response Format:\n\nYou MUST strictly adhere to the following schema to reply:\n";

export const JSON_OBJECT = `${RESPONSE_SCHEMA}{"type": "json_object"}`;

export const V4_JSON_OBJECT =
  "You are a helpful assistant designed to output JSON.\n## Response Format:\n\nReply with JSON object ONLY.";

export const ABSOLUTE_EFFORT = `Reasoning Effort: Absolute maximum with no shortcuts permitted.
You MUST be very thorough in your thinking and comprehensively decompose the problem to resolve the root cause, rigorously stress-testing your logic against all potential paths, edge cases, and adversarial scenarios.
Explicitly write out your entire deliberation process, documenting every intermediate step, considered alternative, and rejected hypothesis to ensure absolutely no assumption is left unchecked.

`;

export const BEYOND_EFFORT = `Reasoning Effort: Beyond maximum — exhaustive, relentless, and uncompromising.
You MUST reason with the utmost depth and rigor, leaving absolutely nothing to chance: exhaustively decompose the problem into its most fundamental components, trace every causal chain to its root, and resolve the underlying cause rather than any surface symptom.
Do not stop reasoning until you have independently verified the solution from multiple angles and are certain that no assumption remains unchecked and no error remains undiscovered.

`;

export function buildNumericEffortInstruction(score: number): string {
  return `Reasoning Effort: ${score} (range 1-100, the higher the value, the more thorough the reasoning)\n\n`;
}
