import { type StepBudget, UndecidableError } from "../step-budget.ts";
import { createRange, createUnion, getCodePoint, getNativeSet, ignoreCase, negateSet } from "./character-set.ts";
import {
  ANY_CHARACTER,
  type CharacterSet,
  createAlternation,
  createRepetition,
  createSequence,
  type Expression,
  MAX_NESTING,
  parseQuantifier,
} from "./expression.ts";

/** JSON Schema uses ECMAScript's regexes. In Lark's, `.` excludes only `\n`, and `\w` and `\d` cover Unicode. */
type RegexDialect = "ecmascript" | "lark";

const STEPS_PER_CHARACTER = 20;
const QUANTIFIER = /([*+?]|\{\d+(?:,\d*)?\})\??/y;
const LOOKAROUND = /\?(<?)([=!])/y;
const GROUP_NAME = /\?P?<\w+>/y;
const FLAGS = /\?([imsu]*)(?:-([ims]+))?([:)])/y;
const ASSERTION = /[$^]|\\[AzZbB]/y;
const CLASS_ESCAPE = /\\(?:([dsw])|p\{([\w=]{1,64})\}|p([a-z]))/iy;
const SURROGATE_PAIR = /\\u(d[89ab][\da-f]{2})\\u(d[c-f][\da-f]{2})/iy;
const HEX_ESCAPE = /\\(?:[xu]\{([\da-fA-F]{1,6})\}|x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8}))/y;
const CHARACTER = /(\\?)(.)/suy;
const RANGE_DASH = /-(?!\]|\\[dswp])/iy;
/** POSIX classes and set operations, which ECMAScript would silently read as plain characters. */
const UNSUPPORTED_IN_CLASS = /\[:\^?[a-z]+:\]|&&\[/y;

const CONTROL_ESCAPES: Record<string, number> = { 0: 0, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
const UNICODE_CLASSES: Record<string, string> = { d: "\\p{Nd}", s: "\\s", w: "[\\p{L}\\p{M}\\p{Nd}\\p{Pc}]" };
const NEWLINE = createRange(10);
const NOT_NEWLINE = negateSet(NEWLINE);
const NOT_LINE_TERMINATOR: CharacterSet = {
  type: "character",
  has: (code) => code !== 10 && code !== 13 && code !== 0x2028 && code !== 0x2029,
  steps: 0.5,
};

/** Throws an `UndecidableError` for invalid syntax and for backreferences. `flags` may hold `i`, `m` and `s`. */
export function parseRegex(source: string, dialect: RegexDialect, budget: StepBudget, flags = ""): Expression {
  budget.spend(STEPS_PER_CHARACTER * (4 + source.length));
  return new RegexParser(source, dialect, budget, flags).parse();
}

class RegexParser {
  readonly #source: string;
  readonly #dialect: RegexDialect;
  readonly #budget: StepBudget;
  #flags: string;
  #offset = 0;

  constructor(source: string, dialect: RegexDialect, budget: StepBudget, flags: string) {
    this.#source = source;
    this.#dialect = dialect;
    this.#budget = budget;
    this.#flags = flags;
  }

  parse(): Expression {
    const expression = this.#parseAlternation(0);
    return this.#offset === this.#source.length ? expression : this.#fail("an unmatched )");
  }

  #parseAlternation(depth: number): Expression {
    if (depth > MAX_NESTING) this.#fail(`more than ${MAX_NESTING} nested groups`);
    const options: Expression[] = [];
    do {
      const items: Expression[] = [];
      while (!"|)".includes(this.#source[this.#offset] ?? ")")) items.push(this.#parseTerm(depth));
      options.push(items.length === 1 ? (items[0] as Expression) : { type: "sequence", items });
    } while (this.#skip("|"));
    return createAlternation(options);
  }

  #parseTerm(depth: number): Expression {
    if (this.#match(QUANTIFIER)) this.#fail("a quantifier with nothing to repeat");
    const atom = this.#parseAtom(depth);
    const quantifier = this.#match(QUANTIFIER)?.[1];
    if (!quantifier) return atom;
    const [min, max] = parseQuantifier(quantifier);
    return min <= max ? createRepetition(atom, min, max) : this.#fail("a quantifier whose bounds are out of order");
  }

  #parseAtom(depth: number): Expression {
    if (this.#skip("(")) return this.#parseGroup(depth);
    if (this.#skip("[")) return this.#parseClass();
    if (this.#skip(".")) {
      if (this.#flags.includes("s")) return ANY_CHARACTER;
      return this.#dialect === "lark" ? NOT_NEWLINE : NOT_LINE_TERMINATOR;
    }
    const assertion = this.#match(ASSERTION)?.[0];
    if (assertion) return this.#createAssertion(assertion);
    return this.#parseClassEscape() ?? this.#applyCaseFlag(createRange(this.#parseCodePoint()));
  }

  #parseGroup(depth: number): Expression {
    const outerFlags = this.#flags;
    const lookaround = this.#match(LOOKAROUND);
    const [, added = "", removed = "", terminator] = (!lookaround && this.#match(FLAGS)) || [];
    this.#flags = [..."ims"].filter((flag) => (outerFlags + added).includes(flag) && !removed.includes(flag)).join("");
    // `(?i)` applies to the rest of the enclosing group.
    if (terminator === ")") return createSequence();
    if (!lookaround && !terminator) this.#match(GROUP_NAME);
    const body = this.#parseAlternation(depth + 1);
    if (!this.#skip(")")) this.#fail("an unclosed group");
    this.#flags = outerFlags;
    return lookaround ? createLookaround(body, lookaround[1] === "<", lookaround[2] === "!") : body;
  }

  #parseClass(): CharacterSet {
    const isNegated = this.#skip("^");
    const sets: CharacterSet[] = [];
    // In Python and Rust, a leading `]` is a member.
    if (this.#dialect === "lark" && this.#skip("]")) sets.push(createRange(getCodePoint("]")));
    while (!this.#skip("]")) {
      if (this.#match(UNSUPPORTED_IN_CLASS)) this.#fail("an unsupported POSIX class or set operation");
      sets.push(this.#parseClassEscape() ?? this.#parseRange());
    }
    const union = this.#applyCaseFlag(createUnion(sets));
    return isNegated ? negateSet(union) : union;
  }

  #parseRange(): CharacterSet {
    const first = this.#parseCodePoint();
    const last = this.#match(RANGE_DASH) ? this.#parseCodePoint() : first;
    return first <= last ? createRange(first, last) : this.#fail("a range whose bounds are out of order");
  }

  #parseClassEscape(): CharacterSet | undefined {
    const [text, shorthand, name, letter] = this.#match(CLASS_ESCAPE) ?? [];
    if (!text) return undefined;
    const set = shorthand
      ? this.#getShorthandSet(shorthand.toLowerCase())
      : getNativeSet(`\\p{${name ?? letter}}`, this.#budget);
    return "DSWP".includes(text.charAt(1)) ? negateSet(set) : set;
  }

  #getShorthandSet(letter: string): CharacterSet {
    return getNativeSet(this.#dialect === "lark" ? (UNICODE_CLASSES[letter] as string) : `\\${letter}`, this.#budget);
  }

  #parseCodePoint(): number {
    const pair = this.#match(SURROGATE_PAIR);
    if (pair) return getCodePoint(String.fromCharCode(...pair.slice(1).map((hex) => Number.parseInt(hex, 16))));
    const hex = this.#match(HEX_ESCAPE);
    if (hex) return Number.parseInt(hex.slice(1).join(""), 16);
    const [, backslash, character = ""] = this.#match(CHARACTER) ?? this.#fail("an unclosed character class");
    if (!backslash && character === "\\") this.#fail("a trailing backslash");
    if (!backslash || !/[a-z\d]/i.test(character)) return getCodePoint(character);
    return CONTROL_ESCAPES[character] ?? this.#fail(`a backreference or unsupported escape, \\${character},`);
  }

  #createAssertion(text: string): Expression {
    if (text === "\\b" || text === "\\B") {
      const word = this.#getShorthandSet("w");
      const createCase = (isAfterWord: boolean): Expression =>
        createSequence(
          createLookaround(word, true, !isAfterWord),
          createLookaround(word, false, isAfterWord === (text === "\\b")),
        );
      return createAlternation([createCase(true), createCase(false)]);
    }
    if (text.length === 1 && this.#flags.includes("m")) return createLookaround(NOT_NEWLINE, text === "^", true);
    return { type: "anchor", edge: text === "^" || text === "\\A" ? "start" : "end" };
  }

  #applyCaseFlag(set: CharacterSet): CharacterSet {
    return this.#flags.includes("i") ? ignoreCase(set) : set;
  }

  #skip(character: string): boolean {
    const isNext = this.#source[this.#offset] === character;
    if (isNext) this.#offset++;
    return isNext;
  }

  #match(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.#offset;
    const match = token.exec(this.#source);
    if (match) this.#offset = token.lastIndex;
    return match;
  }

  #fail(cause: string): never {
    throw new UndecidableError(`a regex has ${cause} at offset ${this.#offset}`);
  }
}

function createLookaround(body: Expression, isBehind: boolean, isNegated: boolean): Expression {
  return { type: "lookaround", body, isBehind, isNegated };
}
