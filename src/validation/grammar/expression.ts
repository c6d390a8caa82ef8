/** The syntax tree of a regex or a Lark grammar. Subtrees may be shared, and only a `Rule` may close a cycle. */
export type Expression =
  | CharacterSet
  | { type: "sequence"; items: Expression[] }
  | { type: "alternation"; options: Expression[] }
  | { type: "repetition"; body: Expression; min: number; max: number }
  | { type: "anchor"; edge: "start" | "end" }
  | { type: "lookaround"; body: Expression; isBehind: boolean; isNegated: boolean }
  | Rule;

export interface CharacterSet {
  type: "character";
  has(codePoint: number): boolean;
  /** The cost of one call to `has`. */
  steps: number;
}

export interface Rule {
  type: "rule";
  body: Expression;
  /** It leads to a cycle of rules. Any other rule can be inlined. */
  isRecursive: boolean;
}

/** Bounds the recursion of the parsers, and of the matcher through lookarounds. */
export const MAX_NESTING = 64;

export const ANY_CHARACTER: CharacterSet = { type: "character", has: () => true, steps: 0.5 };

export function createSequence(...items: Expression[]): Expression {
  return items.length === 1 ? (items[0] as Expression) : { type: "sequence", items };
}

export function createAlternation(options: Expression[]): Expression {
  return options.length === 1 ? (options[0] as Expression) : { type: "alternation", options };
}

export function createRepetition(body: Expression, min = 0, max = Number.POSITIVE_INFINITY): Expression {
  return { type: "repetition", body, min, max };
}

/** The bounds of `?`, `*`, `+`, `{n}`, `{n,}`, `{,m}` or `{n,m}`. */
export function parseQuantifier(quantifier: string): [min: number, max: number] {
  if (quantifier === "?") return [0, 1];
  if (!quantifier.startsWith("{")) return [quantifier === "+" ? 1 : 0, Number.POSITIVE_INFINITY];
  const [min = "", max = min] = quantifier.slice(1, -1).split(",");
  return [Number(min), max.trim() === "" ? Number.POSITIVE_INFINITY : Number(max)];
}
