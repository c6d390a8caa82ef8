import { type StepBudget, UndecidableError } from "../step-budget.ts";
import { createRange, getCodePoint } from "./character-set.ts";
import {
  createAlternation,
  createRepetition,
  createSequence,
  type Expression,
  MAX_NESTING,
  parseQuantifier,
  type Rule,
} from "./expression.ts";
import { COMMON_TERMINALS } from "./lark-common.ts";
import { parseRegex } from "./regex-parser.ts";

const STEPS_PER_CHARACTER = 20;
/** Whitespace or a comment, which is skipped, or a token in group 1. */
const TOKEN =
  /[ \t\r]+|\\\r?\n|(?:\/\/|#).*|("(?:\\.|[^"\\\n])*"i?|\/(?:\\.|[^/\\])+\/[a-z]*|%?\w+|\{[\d, ]+\}|->|\.\.|[^"/])/gy;
const NAME = /^_*[a-z]\w*$/i;
const TERMINAL_NAME = /^_*[A-Z]/;
const INTEGER = /^\d+$/;
const QUANTIFIER = /^(?:[?*+]|\{[\d, ]+\})$/;
const END_OF_SEQUENCE = new Set(["\n", "|", ")", "]", "->"]);
/** In a string: an escape that a regex reads alike, or in group 1 a character that a regex must escape. */
const STRING_PART = /\\[\\"fnrtuUx]|([\\^$.*+?()[\]{}|])/g;

/**
 * Parses a Lark grammar into the expression of its `start` rule. There is no separate lexer: a text matches if any
 * division into terminals does, so priorities and lazy quantifiers have no effect.
 */
export function parseLark(definition: string, budget: StepBudget): Expression {
  budget.spend(STEPS_PER_CHARACTER * definition.length);
  return new LarkParser(tokenizeLark(definition), budget).parse();
}

function tokenizeLark(definition: string): string[] {
  const tokens: string[] = [];
  let offset = 0;
  for (const [text, token] of definition.matchAll(TOKEN)) {
    offset += text.length;
    // A line that starts with `|` continues the definition above it.
    while (token === "|" && tokens.at(-1) === "\n") tokens.pop();
    if (token) tokens.push(token);
  }
  if (offset < definition.length) throw new UndecidableError(`a string or regex at offset ${offset} is not closed`);
  return tokens;
}

/** A rule or a terminal. References share `expression`, which is filled in when the definition is parsed. */
interface GrammarSymbol {
  expression: Rule | { type: "sequence"; items: Expression[] };
  isDefined: boolean;
  dependencies: Set<GrammarSymbol>;
  isRecursive?: boolean;
}

class LarkParser {
  readonly #tokens: string[];
  readonly #budget: StepBudget;
  readonly #symbols = new Map<string, GrammarSymbol>();
  readonly #ignoredOptions: Expression[] = [];
  readonly #ignored: Expression | undefined;
  #index = 0;
  /** The symbol whose definition is being parsed. Undefined in an `%ignore`. */
  #current: GrammarSymbol | undefined;

  constructor(tokens: string[], budget: StepBudget) {
    this.#tokens = tokens;
    this.#budget = budget;
    if (tokens.includes("%ignore"))
      this.#ignored = createRepetition({ type: "alternation", options: this.#ignoredOptions });
  }

  parse(): Expression {
    const start = this.#getSymbol("start").expression;
    while (this.#index < this.#tokens.length) {
      if (this.#skip("\n")) continue;
      this.#parseStatement();
      this.#expect("\n");
    }
    for (const [name, symbol] of this.#symbols) {
      if (!symbol.isDefined) throw new UndecidableError(`"${name}" is not defined`);
      const isRecursive = detectRecursion(symbol, 0);
      if (symbol.expression.type === "rule") symbol.expression.isRecursive = isRecursive;
      else if (isRecursive) throw new UndecidableError(`the terminal "${name}" is recursive or nested too deeply`);
    }
    return this.#ignored ? createSequence(start, this.#ignored) : start;
  }

  #parseStatement(): void {
    if (this.#skip("%import")) this.#parseImport();
    else if (this.#skip("%ignore")) {
      this.#current = undefined;
      this.#ignoredOptions.push(this.#parseAlternation(0));
    } else this.#parseDefinition();
  }

  #parseDefinition(): void {
    // These prefixes only shape the parse tree.
    this.#skip("!");
    this.#skip("?");
    const name = this.#take(NAME);
    if (this.#skip(".")) {
      this.#skip("-");
      this.#take(INTEGER);
    }
    this.#expect(":");
    this.#current = this.#getSymbol(name);
    this.#define(name, this.#parseAlternation(0));
  }

  #parseImport(): void {
    this.#expect("common");
    const isList = this.#skip("(");
    if (!isList) this.#expect(".");
    do {
      const name = this.#take(NAME);
      const source = COMMON_TERMINALS.get(name);
      if (source === undefined) throw new UndecidableError(`"common.${name}" is not a known terminal`);
      this.#define(this.#skip("->") ? this.#take(NAME) : name, parseRegex(source, "lark", this.#budget));
    } while (isList && this.#skip(","));
    if (isList) this.#expect(")");
  }

  #parseAlternation(depth: number): Expression {
    if (depth > MAX_NESTING) throw new UndecidableError(`groups are nested more than ${MAX_NESTING} levels deep`);
    const options: Expression[] = [];
    do {
      const items: Expression[] = [];
      while (!END_OF_SEQUENCE.has(this.#peek())) items.push(this.#parseRepetition(this.#parseAtom(depth)));
      if (this.#skip("->")) this.#take(NAME);
      options.push({ type: "sequence", items });
    } while (this.#skip("|"));
    return createAlternation(options);
  }

  #parseRepetition(atom: Expression): Expression {
    let bounds: [number, number];
    if (this.#skip("~")) {
      const min = Number(this.#take(INTEGER));
      bounds = [min, this.#skip("..") ? Number(this.#take(INTEGER)) : min];
    } else if (QUANTIFIER.test(this.#peek())) bounds = parseQuantifier(this.#take(QUANTIFIER));
    else return atom;
    if (!(bounds[0] <= bounds[1])) throw new UndecidableError("a repetition has invalid bounds");
    return createRepetition(atom, ...bounds);
  }

  #parseAtom(depth: number): Expression {
    const closer = this.#skip("(") ? ")" : this.#skip("[") ? "]" : undefined;
    if (closer) {
      const body = this.#parseAlternation(depth + 1);
      this.#expect(closer);
      return closer === "]" ? createRepetition(body, 0, 1) : body;
    }
    const token = this.#take(/^["/\w]/);
    const atom = NAME.test(token) ? this.#resolveReference(token) : this.#parseLiteral(token);
    const allowsIgnored = this.#ignored && this.#isInRule && atom.type !== "rule";
    return allowsIgnored ? createSequence(this.#ignored, atom) : atom;
  }

  #resolveReference(name: string): Expression {
    if (!this.#isInRule && !TERMINAL_NAME.test(name))
      throw new UndecidableError(`a terminal refers to the rule "${name}"`);
    const symbol = this.#getSymbol(name);
    this.#current?.dependencies.add(symbol);
    return symbol.expression;
  }

  #parseLiteral(token: string): Expression {
    const delimiter = token.charAt(0);
    const end = token.lastIndexOf(delimiter);
    const [text, flags] = [token.slice(1, end), token.slice(end + 1)];
    if (!'"/'.includes(delimiter) || /[^imsu]/.test(flags)) this.#failAt(token);
    if (delimiter === "/") return parseRegex(text, "lark", this.#budget, flags);
    if (this.#skip("..")) return createRange(parseRangeBound(token), parseRangeBound(this.#take(/^"/)));
    const source = text.replace(STRING_PART, (part, special) => (special ? `\\${part}` : part));
    return parseRegex(source, "lark", this.#budget, flags);
  }

  #getSymbol(name: string): GrammarSymbol {
    const symbol = this.#symbols.get(name) ?? {
      expression: TERMINAL_NAME.test(name)
        ? { type: "sequence", items: [] }
        : { type: "rule", body: createSequence(), isRecursive: true },
      isDefined: false,
      dependencies: new Set(),
    };
    this.#symbols.set(name, symbol);
    return symbol;
  }

  #define(name: string, body: Expression): void {
    const symbol = this.#getSymbol(name);
    if (symbol.isDefined) throw new UndecidableError(`"${name}" is defined twice`);
    symbol.isDefined = true;
    if (symbol.expression.type === "rule") symbol.expression.body = body;
    else symbol.expression.items.push(body);
  }

  get #isInRule(): boolean {
    return this.#current?.expression.type === "rule";
  }

  #peek(): string {
    return this.#tokens[this.#index] ?? "\n";
  }

  #skip(expected: string): boolean {
    const isNext = this.#peek() === expected;
    if (isNext) this.#index++;
    return isNext;
  }

  #expect(expected: string): void {
    if (!this.#skip(expected)) this.#failAt(this.#peek());
  }

  #take(expected: RegExp): string {
    const token = this.#peek();
    this.#index++;
    return expected.test(token) ? token : this.#failAt(token);
  }

  #failAt(token: string): never {
    throw new UndecidableError(`${JSON.stringify(token.slice(0, 40))} is unexpected or unsupported Lark syntax`);
  }
}

/** Whether `symbol` leads to a cycle. A chain longer than `MAX_NESTING` counts as one. */
function detectRecursion(symbol: GrammarSymbol, depth: number): boolean {
  if (symbol.isRecursive !== undefined) return symbol.isRecursive;
  // Provisional: a dependency that reads this value is on a cycle.
  symbol.isRecursive = true;
  symbol.isRecursive = depth > MAX_NESTING || [...symbol.dependencies].some((next) => detectRecursion(next, depth + 1));
  return symbol.isRecursive;
}

function parseRangeBound(literal: string): number {
  const hex = /^"\\[xuU]([\da-fA-F]+)"$/.exec(literal)?.[1];
  if (hex) return Number.parseInt(hex, 16);
  const character = /^"(?:([^\\])|\\(["\\]))"$/u.exec(literal)?.slice(1).join("");
  if (!character) throw new UndecidableError("a range's bound is not one character");
  return getCodePoint(character);
}
