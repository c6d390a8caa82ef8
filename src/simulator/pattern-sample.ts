import type { Expression } from "../validation/grammar/expression.ts";
import { Matcher } from "../validation/grammar/matcher.ts";
import { parseRegex } from "../validation/grammar/regex-parser.ts";
import { StepBudget, UndecidableError } from "../validation/step-budget.ts";

const MAX_STEPS = 200_000;
const MAX_REPEAT_COUNT = 64;
const CHARACTERS = [..."aA1", ...Array.from({ length: 128 }, (_, index) => String.fromCharCode((index + 32) % 128))];

/** An ASCII string within the length bounds that matches `pattern`. Undefined if none is found. */
export function samplePattern(pattern: string, minLength: number, maxLength: number): string | undefined {
  const budget = new StepBudget(MAX_STEPS);
  try {
    const expression = parseRegex(pattern, "ecmascript", budget);
    const matcher = new Matcher(expression, "search", budget);
    for (let repeatCount = 1; repeatCount <= MAX_REPEAT_COUNT; repeatCount++) {
      const text = sampleExpression(expression, repeatCount, budget);
      if (text.length >= minLength && text.length <= maxLength && matcher.test(text)) return text;
    }
  } catch (error) {
    if (!(error instanceof UndecidableError)) throw error;
  }
  return undefined;
}

/** Takes the first option of each alternation, and ignores assertions. */
function sampleExpression(expression: Expression, repeatCount: number, budget: StepBudget): string {
  const sample = (child: Expression): string => sampleExpression(child, repeatCount, budget);
  budget.spend(1);
  if (expression.type === "character") return CHARACTERS.find((text) => expression.has(text.charCodeAt(0))) ?? "";
  if (expression.type === "sequence") return expression.items.map(sample).join("");
  if (expression.type === "alternation") return expression.options.slice(0, 1).map(sample).join("");
  if (expression.type !== "repetition") return "";
  const count = Math.max(expression.min, Math.min(expression.max, repeatCount));
  const text = sample(expression.body);
  budget.spend(count * (1 + text.length));
  return text.repeat(count);
}
