import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Tool } from "../../../src/core/conversation.ts";
import { tryParseJson } from "../../../src/core/json/parse.ts";
import { getFamily } from "../../../src/families/registry.ts";
import { renderRequest } from "../families/requests.ts";
import type { SplitterSetup } from "./split.ts";

export interface OutputCase {
  id: string;
  family: string;
  request: {
    chat_template_kwargs: { thinking: boolean };
    tools?: { function: Tool }[];
    tool_choice?: unknown;
    stop?: string[];
  };
  output: string;
  finish: "stop" | "length";
  expect: {
    reasoning: string;
    content: string;
    /** Absent where the output is truncated inside a call, whose arguments must then not parse as JSON. */
    tool_calls?: { name: string; arguments: unknown; arguments_contain?: string[] }[];
    finish_reason: string;
  };
}

export type ParsedCall = [name: string, json: string];

// The expectations in this file are model-labelled.
export const OUTPUT_CASES: OutputCase[] = readFileSync(new URL("../../cases/outputs.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

export function buildCaseSetup({ family, request, finish }: OutputCase): SplitterSetup {
  return {
    start: renderRequest(getFamily(family), { thinking: request.chat_template_kwargs.thinking }).start,
    tools: (request.tools ?? []).map((tool) => tool.function),
    maxCalls: request.tool_choice === "none" ? 0 : Number.POSITIVE_INFINITY,
    stop: request.stop ?? [],
    finish,
  };
}

export function matchesExpectedCalls({ expect: { tool_calls: expected } }: OutputCase, calls: ParsedCall[]): boolean {
  const isValidJson = (json = ""): boolean => tryParseJson(json) !== undefined;
  if (!expected) return !isValidJson(calls.at(-1)?.[1]);
  return (
    calls.length === expected.length &&
    expected.every(({ name, arguments: value, arguments_contain: literals = [] }, index) => {
      const [actualName, json] = calls[index] as ParsedCall;
      const hasLiterals = literals.every((literal) => json.includes(literal));
      return actualName === name && hasLiterals && isValidJson(json) && isDeepStrictEqual(JSON.parse(json), value);
    })
  );
}
