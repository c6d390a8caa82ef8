/** Compares the splitter, on Node, with SGLang's streaming detectors. Both get the same tokens, one at a time. */
import { isDeepStrictEqual } from "node:util";
import type { Family } from "../../src/families/family.ts";
import { FAMILIES } from "../../src/families/registry.ts";
import { tokenize } from "../../src/simulator/tokenizer.ts";
import { runDriver } from "../../test/conformance/python.ts";
import { PARSERS } from "../../test/conformance/splitting/parsers.ts";
import { SGLANG } from "../../test/conformance/wire/sglang.ts";
import { aggregateEvents, collectEvents } from "../../test/support/splitter/split.ts";
import { logProgress } from "../harness.ts";
import { computeMedian } from "../measure.ts";
import { buildTool } from "../requests.ts";
import { TextGenerator } from "../text.ts";
import { generateTokens } from "../workloads.ts";

export interface SplitterResult {
  family: string;
  output: string;
  /** CPU milliseconds per token, for the splitter (`ours`) and SGLang's detectors (`theirs`). */
  ours: number;
  theirs: number;
  /** Undefined if the output of SGLang's detectors differs from the expected output. */
  ratio?: number;
}

type ExpectedOutput = Parameters<Family["renderAssistantOutput"]>[0];
type ParsedOutput = Pick<ReturnType<typeof aggregateEvents>, "reasoning" | "content" | "calls">;

interface SplitterCase {
  name: string;
  family: Family;
  output: string;
  expected: ExpectedOutput;
  thinking: boolean;
  tokens: string[];
}

const ROUND_MS = 100;

const text = new TextGenerator(7);
const TOOL = buildTool(text, 0);
const WRITE_CALL = {
  name: "tool_0",
  arguments: JSON.stringify({ path: "src/a.ts", content: text.generateCode(40).trim() }),
};
const OUTPUTS: Record<string, ExpectedOutput> = {
  prose: { reasoning: "", content: generateTokens(2000).join(""), calls: [] },
  call: { reasoning: text.generateProse(500), content: text.generateProse(40), calls: [WRITE_CALL] },
};

export async function benchmarkSplitter(rounds: number): Promise<SplitterResult[]> {
  logProgress("The splitter and SGLang's detectors");
  const samples = [...FAMILIES].filter(([, family]) => family.supportsTools).flatMap(buildCases);
  const requests = samples.map(({ name, thinking, tokens }) => {
    return { ...PARSERS[name], stream: true, thinking, tools: [TOOL], tokens, rounds, roundMs: ROUND_MS };
  });
  const driver = new URL("./time_detectors.py", import.meta.url);
  const responses = await runDriver<{ parsed: ParsedOutput; milliseconds: number[] }>(SGLANG, driver, requests);

  return responses.map(({ parsed, milliseconds }, index) => {
    const sample = samples[index] as SplitterCase;
    const ours = measureSplitter(sample, rounds) / sample.tokens.length;
    const theirs = computeMedian(milliseconds) / sample.tokens.length;
    const ratio = matchesExpected(parsed, sample.expected) ? ours / theirs : undefined;
    return { family: sample.name, output: sample.output, ours, theirs, ratio };
  });
}

function buildCases([name, family]: [string, Family]): SplitterCase[] {
  return Object.entries(OUTPUTS).map(([output, expected]) => {
    const thinking = expected.reasoning !== "";
    return {
      name,
      family,
      output,
      expected,
      thinking,
      tokens: tokenize(family.renderAssistantOutput(expected, thinking)),
    };
  });
}

function measureSplitter({ name, family, expected, thinking, tokens }: SplitterCase, rounds: number): number {
  const split = (): ParsedOutput =>
    aggregateEvents(collectEvents(family.dialect, tokens, { thinking, tools: [TOOL.function] }));
  if (!matchesExpected(split(), expected))
    throw new Error(`${name}: the splitter's output differs from the expected output.`);
  const [, ...warmRounds] = Array.from({ length: rounds + 1 }, () => measureRound(split));
  return computeMedian(warmRounds);
}

/** Returns CPU milliseconds per pass, including the garbage collector and compiler threads. */
function measureRound(runPass: () => unknown): number {
  const before = process.cpuUsage();
  let passCount = 0;
  for (const end = performance.now() + ROUND_MS; performance.now() < end; passCount++) runPass();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000 / passCount;
}

/** Ignores leading and trailing whitespace in `reasoning` and `content`. */
function matchesExpected({ reasoning, content, calls }: ParsedOutput, expected: ExpectedOutput): boolean {
  try {
    return isDeepStrictEqual(
      [reasoning.trim(), content.trim(), calls.map(([name, json]) => [name, JSON.parse(json)])],
      [expected.reasoning, expected.content, expected.calls.map((call) => [call.name, JSON.parse(call.arguments)])],
    );
  } catch {
    return false;
  }
}
