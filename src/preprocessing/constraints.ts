import { getAllTools } from "../core/conversation.ts";
import { createBadRequestError } from "../core/errors.ts";
import { measureJson, writeJson } from "../core/json/write.ts";
import { assertWithinLimit } from "../core/request-limits.ts";
import type { Family, Prompt, PromptRequest } from "../families/family.ts";
import { validateSchemaLimits } from "./schema-limits.ts";

const MAX_GRAMMAR_LENGTH = 1_000_000;

/** Builds the structural tag, as JSON text, that enforces the request's constraints. Undefined if it has none. */
export function buildRequestGrammar(
  family: Family,
  request: PromptRequest,
  start: Prompt["start"],
): string | undefined {
  const { toolChoice, parallelCalls, prefill } = request;
  const tools = toolChoice.mode === "none" ? [] : getAllTools(request);
  const isCallForced = toolChoice.mode === "required" || toolChoice.mode === "named";
  const format = isCallForced ? undefined : request.format;
  if (!isCallForced && !format && !tools.some((tool) => tool.strict || !parallelCalls)) return undefined;

  const param = format ? "response_format" : isCallForced ? "tool_choice" : "tools";
  if (prefill?.content && (format || isCallForced)) {
    throw createBadRequestError(
      param,
      `${param} cannot be enforced when the last message prefills the response content.`,
    );
  }
  if (format?.type === "json_schema") validateSchemaLimits(format.schema, "response_format", "The response schema");
  for (const { name, parameters, strict } of tools) {
    if (parameters && (strict || isCallForced)) validateSchemaLimits(parameters, "tools", `The schema of "${name}"`);
  }

  const tag = family.buildGrammar(request, start);
  // Check a lower bound before serializing: the tag shares subtrees, so its text can be far larger than the object.
  assertWithinLimit(param, "or more characters of grammar", measureJson(tag, 1), MAX_GRAMMAR_LENGTH);
  const grammar = writeJson(tag);
  assertWithinLimit(param, "characters of grammar", grammar.length, MAX_GRAMMAR_LENGTH);
  return grammar;
}
