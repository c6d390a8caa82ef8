import QuickLRU from "quick-lru";
import { type StepBudget, UndecidableError } from "../step-budget.ts";
import type { CharacterSet } from "./expression.ts";

/** V8 takes up to 1 ms to compile a Unicode property. */
const STEPS_PER_PROPERTY = 50_000;
const nativeSets = new QuickLRU<string, CharacterSet>({ maxSize: 64 });

export function createRange(first: number, last = first): CharacterSet {
  return { type: "character", has: (code) => code >= first && code <= last, steps: 0.5 };
}

export function createUnion(sets: CharacterSet[]): CharacterSet {
  const steps = sets.reduce((sum, set) => sum + set.steps, 0.5);
  return { type: "character", has: (code) => sets.some((set) => set.has(code)), steps };
}

export function negateSet(set: CharacterSet): CharacterSet {
  return { type: "character", has: (code) => !set.has(code), steps: set.steps };
}

export function ignoreCase(set: CharacterSet): CharacterSet {
  const has = (code: number): boolean => {
    const character = String.fromCodePoint(code);
    const variants = [character.toLowerCase(), character.toUpperCase()];
    return set.has(code) || variants.some((text) => text.length === character.length && set.has(getCodePoint(text)));
  };
  return { type: "character", has, steps: 6 + 3 * set.steps };
}

/** A set that V8 defines, such as `\s` or `\p{L}`. `source` must match exactly one character, so it cannot backtrack. */
export function getNativeSet(source: string, budget: StepBudget): CharacterSet {
  const cached = nativeSets.get(source);
  if (cached) return cached;
  budget.spend(STEPS_PER_PROPERTY);
  const regex = compileRegex(source);
  const test = (code: number): boolean => regex.test(String.fromCodePoint(code));
  const ascii = Array.from({ length: 128 }, (_, code) => test(code));
  const set: CharacterSet = { type: "character", has: (code) => ascii[code] ?? test(code), steps: 2 };
  nativeSets.set(source, set);
  return set;
}

export function getCodePoint(text: string): number {
  return text.codePointAt(0) as number;
}

function compileRegex(source: string): RegExp {
  try {
    return new RegExp(source, "u");
  } catch {
    throw new UndecidableError(`the character class ${source} is unknown`);
  }
}
