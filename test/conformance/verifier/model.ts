/** A mock model: it samples random tokens under the real xgrammar's masks. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Family } from "../../../src/families/family.ts";
import { buildSchedulerError, type MockResponse } from "../../../src/simulator/simulator.ts";
import {
  buildVocabulary,
  DRIVER,
  ENVIRONMENT,
  type GrammarRequest,
  type GrammarResponse,
  type Vocabulary,
} from "../grammars/xgrammar.ts";
import { ensureEnvironment } from "../python.ts";

const WALK_COUNT = 8;
/** Short enough for the verifier's limit of 2,048 tokens. */
const MAX_WALK_STEPS = 1000;

export interface RandomModel {
  decode(grammar: string): Promise<MockResponse>;
  stop(): void;
}

export async function startRandomModel(family: Family): Promise<RandomModel> {
  const driver = spawn(await ensureEnvironment(ENVIRONMENT), ["-X", "utf8", fileURLToPath(DRIVER)], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const responses = createInterface(driver.stdout)[Symbol.asyncIterator]();
  let seed = 0;
  return {
    async decode(grammar) {
      const seeds = Array.from({ length: WALK_COUNT }, () => seed++);
      const nonAsciiTokens = [...new Set(grammar.match(/[^ -~]/gu))].map((character): Vocabulary[0] => [character, 1]);
      const vocabulary = [...nonAsciiTokens, ...buildVocabulary(family)];
      const request: GrammarRequest = { grammar, vocabulary, texts: [], seeds, maxSteps: MAX_WALK_STEPS };
      driver.stdin.write(`${JSON.stringify(request)}\n`);
      const { error, walks }: GrammarResponse = JSON.parse((await responses.next()).value);
      if (error) return buildSchedulerError(error);
      const output = walks.find((walk) => walk !== null);
      return output === undefined ? { end: "length" } : { output };
    },
    stop: () => void driver.stdin.end(),
  };
}
