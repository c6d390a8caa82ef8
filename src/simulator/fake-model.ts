import { isJsonObject } from "../core/json/value.ts";
import { writeJson } from "../core/json/write.ts";
import type { AssistantOutput, Family } from "../families/family.ts";
import { findOutputStarts, getRemainingOutput, type PlannedOutput } from "./continuation.ts";
import type { MockResponse, RecordedCall } from "./mock-response.ts";
import type { PromptDelimiters } from "./prompt-delimiters.ts";
import { type ParsedPrompt, parsePrompt } from "./prompt-parser.ts";
import { generateSchemaExample } from "./schema-example.ts";

/** The delay between tokens, long enough to make streaming visible. */
const TOKEN_MS = 4;

/** A minimal model for testing clients: it reasons, calls a tool, echoes the tool result and follows a schema. */
export function createFakeModel(family: Family, delimiters: PromptDelimiters): (call: RecordedCall) => MockResponse {
  return ({ prompt }) => ({ output: generateOutput(prompt, family, delimiters), tokenMs: TOKEN_MS });
}

function generateOutput(prompt: string, family: Family, delimiters: PromptDelimiters): string {
  for (const start of findOutputStarts(prompt, delimiters)) {
    const plannedOutput = planOutput(family, parsePrompt(prompt.slice(0, start), delimiters));
    const rest = getRemainingOutput(prompt.slice(start), plannedOutput, family.endReasoning);
    if (rest !== undefined) return rest;
  }
  const { fullOutput, forcedAnswer } = planOutput(family, parsePrompt(prompt, delimiters));
  return prompt.endsWith(family.endReasoning) ? forcedAnswer : fullOutput;
}

function planOutput({ renderAssistantOutput, endReasoning }: Family, parsedPrompt: ParsedPrompt): PlannedOutput {
  const renderAnswer = (overrides: Partial<ParsedPrompt>): string | undefined =>
    renderAssistantOutput(buildAssistantOutput({ ...parsedPrompt, thinking: true, ...overrides }), true).split(
      endReasoning,
    )[1];
  return {
    fullOutput: renderAssistantOutput(buildAssistantOutput(parsedPrompt), parsedPrompt.thinking),
    // In some families a tool call cannot follow `endReasoning`, so fall back to an answer without tools.
    forcedAnswer: renderAnswer({}) ?? renderAnswer({ tools: [] }) ?? "",
  };
}

function buildAssistantOutput({
  thinking,
  userText,
  toolResult,
  tools,
  responseSchema,
}: ParsedPrompt): AssistantOutput {
  const buildOutput = (plan: string, content: string, calls: AssistantOutput["calls"] = []): AssistantOutput => ({
    reasoning: thinking ? `This reasoning is simulated. ${plan}` : "",
    content,
    calls,
  });

  const tool = tools.find(({ name }) => userText.includes(name)) ?? tools[0];
  if (tool && toolResult === undefined) {
    const args = generateSchemaExample(tool.parameters);
    const call = { name: tool.name, arguments: isJsonObject(args) ? writeJson(args) : "{}" };
    return buildOutput(`I will call ${tool.name}.`, "", [call]);
  }
  if (responseSchema !== undefined)
    return buildOutput("I will answer in JSON.", writeJson(generateSchemaExample(responseSchema)));
  const echo = toolResult === undefined ? `You said: ${userText}` : `The tool returned: ${toolResult}`;
  return buildOutput("I will answer directly.", `This reply is simulated: no model is running. ${echo}`);
}
