/** Parses the output cases with Sluice's splitter and with SGLang's parsers, and scores all by the same rule. */

import type { Family } from "../../../src/families/family.ts";
import { getFamily } from "../../../src/families/registry.ts";
import {
  buildCaseSetup,
  matchesExpectedCalls,
  OUTPUT_CASES,
  type OutputCase,
  type ParsedCall,
} from "../../support/splitter/cases.ts";
import { aggregateEvents, collectEvents } from "../../support/splitter/split.ts";
import { ENCODERS } from "../prompts/environments.ts";
import { runDriver } from "../python.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { SGLANG, SGLANG_VERSION } from "../wire/sglang.ts";
import { KNOWN_FAILURES } from "./known-failures.ts";
import { PARSERS } from "./parsers.ts";

interface ParsedOutput {
  reasoning: string;
  content: string;
  calls: ParsedCall[];
}

/** In SGLang the scheduler applies stop strings, not the parsers. */
const CASES = OUTPUT_CASES.filter(({ request }) => !request.stop);

const getCaseFamily = ({ family }: OutputCase): Family => getFamily(family);

/** Mock tokenizer: each control token is one token, and other text has up to four characters per token. */
function tokenizeOutput(sample: OutputCase, text: string): string[] {
  const control = getCaseFamily(sample).promptTokens.specialTokenPattern.source;
  return text.match(new RegExp(`${control}|(?:(?!${control})[^]){1,4}`, "gu")) ?? [];
}

function parseWithSluice(sample: OutputCase): ParsedOutput {
  return aggregateEvents(
    collectEvents(getCaseFamily(sample).dialect, tokenizeOutput(sample, sample.output), buildCaseSetup(sample)),
  );
}

function buildDriverRequest(sample: OutputCase, stream: boolean): object {
  const { family, request, output, finish } = sample;
  const parsers = PARSERS[family];
  if (!parsers) throw new Error(`parsers.ts names no parsers for ${family}.`);
  return {
    ...parsers,
    stream,
    finish,
    thinking: request.chat_template_kwargs.thinking,
    tools: request.tool_choice === "none" ? [] : (request.tools ?? []),
    tokens: tokenizeOutput(sample, output.endsWith(parsers.end) ? output.slice(0, -parsers.end.length) : output),
  };
}

/** Whitespace around the reasoning and the content is ignored. */
function matchesExpected(sample: OutputCase, { reasoning, content, calls }: ParsedOutput): boolean {
  const { expect } = sample;
  const isTextEqual = reasoning.trim() === expect.reasoning.trim() && content.trim() === expect.content.trim();
  return isTextEqual && matchesExpectedCalls(sample, calls);
}

function scoreOutputs(
  check: string,
  reference: string,
  cases: OutputCase[],
  outputs: ParsedOutput[],
  knownFailures = KNOWN_FAILURES,
): ResultRow {
  const failures = cases.filter((sample, index) => !matchesExpected(sample, outputs[index] as ParsedOutput));
  const row = { check, reference, passed: cases.length - failures.length, total: cases.length };
  const unexpectedFailures = failures.filter(({ id }) => !Object.values(knownFailures).flat().includes(id));
  for (const sample of unexpectedFailures) {
    const actual = outputs[cases.indexOf(sample)];
    console.error(
      `${check}: ${sample.id}\n  expected ${JSON.stringify(sample.expect)}\n  actual   ${JSON.stringify(actual)}`,
    );
  }
  if (failures.length === 0 || unexpectedFailures.length > 0) return row;
  const reasons = Object.entries(knownFailures).flatMap(([reason, ids]) => {
    const count = failures.filter(({ id }) => ids.includes(id)).length;
    return count > 0 ? [`${reason} (${count})`] : [];
  });
  return { ...row, note: `Where it differs from our model-labelled cases: ${reasons.join("; ")}.` };
}

export const suite: Suite = {
  async run() {
    const sglang = `sglang ${SGLANG_VERSION}`;
    const driverRequests = [false, true].flatMap((stream) => CASES.map((sample) => buildDriverRequest(sample, stream)));
    const detected = await runDriver<ParsedOutput>(SGLANG, new URL("detectors.py", import.meta.url), driverRequests);
    const recipeCases = CASES.filter(({ family }) => PARSERS[family]?.recipe);
    const recipeRequests = recipeCases.map((sample) => buildDriverRequest(sample, true));
    const parsed = await runDriver<ParsedOutput>(ENCODERS, new URL("recipe.py", import.meta.url), recipeRequests);
    return [
      scoreOutputs("Sluice's splitter", "our output cases", CASES, CASES.map(parseWithSluice), {}),
      scoreOutputs("SGLang's detectors, unstreamed", sglang, CASES, detected.slice(0, CASES.length)),
      scoreOutputs("SGLang's detectors, streamed", sglang, CASES, detected.slice(CASES.length)),
      scoreOutputs("DeepSeek's parser, V4 and V4.1", `${sglang}, over sgl-deepseek-recipe`, recipeCases, parsed),
    ];
  },
};
