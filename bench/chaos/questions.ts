/** Numbered questions, and the simulated model's deterministic output for each. */
import type { AssistantOutput } from "../../src/families/family.ts";
import { TextGenerator } from "../text.ts";

export const TOKEN_MS = 40;
const TOTAL_WORDS = 300;
const MIN_WORDS = 30;

export function buildQuestion(questionNumber: number): string {
  return `Question ${questionNumber}: ${new TextGenerator(questionNumber).generateProse(40)}`;
}

export function parseQuestionNumber(prompt: string): number {
  return Number(/Question (\d+):/.exec(prompt)?.[1]);
}

/** The reasoning length varies, so that a kill interrupts some responses in reasoning and others in content. */
export function buildExpectedOutput(questionNumber: number): AssistantOutput {
  const text = new TextGenerator(7919 * questionNumber);
  const reasoningWords = MIN_WORDS + text.nextInt(TOTAL_WORDS - 2 * MIN_WORDS);
  return {
    reasoning: text.generateProse(reasoningWords),
    content: text.generateProse(TOTAL_WORDS - reasoningWords),
    calls: [],
  };
}
