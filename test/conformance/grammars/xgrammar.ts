/** The real xgrammar, at the version that SGLang 1.0.1 pins. */
import type { Family } from "../../../src/families/family.ts";
import type { Environment } from "../python.ts";

export const XGRAMMAR = "xgrammar 0.2.9";
export const DRIVER = new URL("driver.py", import.meta.url);
export const ENVIRONMENT: Environment = {
  name: "xgrammar",
  packages: ["apache-tvm-ffi==0.1.16", "numpy==2.4.6", "pydantic==2.14.4"],
  noDeps: ["xgrammar==0.2.9"],
};

/** Tokens, each with its sampling weight in a random walk. The last is the stop token. */
export type WeightedVocabulary = [token: string, weight: number][];

export interface GrammarRequest {
  grammar: string;
  vocabulary: WeightedVocabulary;
  texts: string[];
  /** One random walk per seed, of at most `maxSteps` tokens. */
  seeds: number[];
  maxSteps: number;
}

export interface GrammarResponse {
  error?: string;
  compileMs?: number;
  accepted: boolean[];
  /** Null for a walk that did not reach the stop token. */
  walks: (string | null)[];
}

const PRINTABLE = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));

/** Closing delimiters have a higher weight, so that walks terminate. */
function addPrintableTokens(tokens: WeightedVocabulary): WeightedVocabulary {
  const weights = new Map<string, number>([
    ...[...PRINTABLE, "\n"].map((character): [string, number] => [character, 1]),
    ...['"', "]", "}", ","].map((character): [string, number] => [character, 12]),
    ...tokens,
  ]);
  return [...weights, ["<stop>", 30]];
}

/** Each control token, and each whole tag of a sample turn, so that walks try them at every position. */
export function buildVocabulary({ dialect, renderAssistantOutput }: Family): WeightedVocabulary {
  const sample = renderAssistantOutput(
    { reasoning: "", content: "", calls: [{ name: "grep", arguments: '{"a": "", "v": 1}' }] },
    true,
  );
  const tags = sample.match(/<\|(?:open|close)\|>.*?<\|sep\|>|<[^<>]*>/g) ?? [];
  const onNewLines = tags.map((tag) => `\n${tag}`).filter((line) => sample.includes(line));
  const literals = [...dialect.specialTokens, ...dialect.markers.flatMap(({ literals }) => literals), "｜", "▁", "键"];
  return addPrintableTokens([
    ...literals.map((literal): [string, number] => [literal, 1]),
    ...[...tags, ...onNewLines].map((tag): [string, number] => [tag, /^\n?<(\/|\|close)/.test(tag) ? 8 : 2]),
  ]);
}
