import { isDeepStrictEqual } from "node:util";
import { type Schema, Validator } from "@cfworker/json-schema";
import type { Event } from "../../../src/core/events.ts";
import type { AssistantOutput, Family, PromptRequest } from "../../../src/families/family.ts";
import type { SplitOptions } from "../../../src/splitter/options.ts";
import { Splitter } from "../../../src/splitter/splitter.ts";

type ParsedOutput = Pick<AssistantOutput, "content" | "calls">;

export function parseOutput({ dialect }: Family, options: SplitOptions, text: string): ParsedOutput {
  const output: ParsedOutput = { content: "", calls: [] };
  const onEvent = (event: Event): void => {
    const call = output.calls.at(-1);
    if (event.type === "content") output.content += event.text;
    else if (event.type === "call") output.calls.push({ name: event.name, arguments: "" });
    else if (event.type === "arguments" && call) call.arguments += event.text;
  };
  // `maxCalls` is unlimited, so that the splitter does not hide an extra call that the grammar allowed.
  const splitter = new Splitter(dialect, { ...options, maxCalls: Number.POSITIVE_INFINITY }, onEvent);
  for (const character of text) splitter.push(character);
  splitter.finish("stop");
  return output;
}

export function isSameOutput(a: ParsedOutput, b: ParsedOutput): boolean {
  const normalizeCalls = ({ calls }: ParsedOutput): unknown =>
    calls.map((call) => [call.name, tryParseJson(call.arguments)]);
  return a.content === b.content && isDeepStrictEqual(normalizeCalls(a), normalizeCalls(b));
}

/** Whether the output satisfies the request's tool choice, tool schemas and response format. */
export function satisfiesRequest(
  { tools, toolChoice, parallelCalls, format }: PromptRequest,
  { content, calls }: ParsedOutput,
): boolean {
  const { mode, allowedNames } = toolChoice;
  if (calls.length === 0) {
    if (mode === "required" || mode === "named") return false;
    return !format || matchesSchema(content, format.type === "json_schema" ? format.schema : { type: "object" });
  }
  if (mode === "none" || (calls.length > 1 && (mode === "named" || !parallelCalls))) return false;
  return calls.every((call) => {
    const tool = tools.find(({ name }) => name === call.name && (allowedNames?.includes(name) ?? true));
    return tool !== undefined && matchesSchema(call.arguments, tool.strict ? tool.parameters : { type: "object" });
  });
}

function matchesSchema(text: string, schema: unknown): boolean {
  const value = tryParseJson(text);
  return (
    value !== undefined &&
    new Validator(structuredClone(schema) as Schema, { defaultDraft: "2020-12" }).validate(value).valid
  );
}

function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
