import * as fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { parseLark } from "../../../src/validation/grammar/lark-parser.ts";
import { Matcher } from "../../../src/validation/grammar/matcher.ts";
import { parseRegex } from "../../../src/validation/grammar/regex-parser.ts";
import { StepBudget, UndecidableError } from "../../../src/validation/step-budget.ts";

const RUNS = { seed: 20270108, numRuns: 3000 };

function testRegex(pattern: string, text: string) {
  const budget = new StepBudget(3_000_000);
  return new Matcher(parseRegex(pattern, "ecmascript", budget), "search", budget).test(text);
}

function testLark(grammar: string, text: string) {
  const budget = new StepBudget(3_000_000);
  return new Matcher(parseLark(grammar, budget), "full", budget).test(text);
}

const { pattern } = fc.letrec<{ pattern: string; term: string }>((tie) => {
  const quantifier = fc.constantFrom("", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{2,}", "{0}");
  const atom = fc.constantFrom(...String.raw`a b . [ab] [^a] [a-c\n] \w \W \s \D 😀 \u0061 \p{Lu}`.split(" "));
  const buildGroup = (...openers: string[]) =>
    fc.tuple(fc.constantFrom(...openers), tie("pattern")).map(([opener, body]) => `${opener}${body})`);
  const addQuantifier = (body: fc.Arbitrary<string>) => fc.tuple(body, quantifier).map((parts) => parts.join(""));
  const sequence = fc.array(tie("term"), { maxLength: 3 }).map((terms) => terms.join(""));
  return {
    term: fc.oneof(
      { maxDepth: 2 },
      addQuantifier(atom),
      fc.constantFrom("^", "$", "\\b"),
      addQuantifier(buildGroup("(", "(?:")),
      buildGroup("(?=", "(?!", "(?<=", "(?<!"),
    ),
    pattern: fc.array(sequence, { minLength: 1, maxLength: 2 }).map((options) => options.join("|")),
  };
});

test("a regex matches the same strings as in V8", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "a", "b", "A", " ", "\n", "😀"), maxLength: 7 });
  const property = fc.property(pattern, fc.boolean(), text, (body, isAnchored, text) => {
    const source = isAnchored ? `^(?:${body})$` : body;
    // An unanchored search in V8 also starts in the middle of a surrogate pair.
    expect(testRegex(source, text)).toBe(new RegExp(`^[^]*?(?:${source})`, "u").test(text));
  });
  fc.assert(property, RUNS);
});

test.each<[z.ZodType, string]>([
  [z.email(), "ann.lee@example.com"],
  [z.uuid(), "123e4567-e89b-42d3-a456-426614174000"],
  [z.iso.datetime({ offset: true }), "2028-02-29T12:00:00+01:00"],
  [z.iso.duration(), "P1DT2H"],
  [z.ipv6(), "2001:db8::1"],
  [z.hostname(), "api.example.com"],
  [z.base64(), "aGk="],
  [z.emoji(), "😀"],
])("zod's pattern %# accepts %2$s", (type, text) => {
  const source = z.toJSONSchema(type).pattern as string;
  expect([testRegex(source, text), testRegex(source, `..${text}`)]).toEqual([true, false]);
});

test.each([
  [String.raw`^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$`, "3.20", "+."],
  [String.raw`^[\w-.]+\@\_$`, "a-b.c@_", "a,b@_"],
  [String.raw`(?i)\A(?P<word>[a-c]+)\z`, "aBc", "abd"],
  ["^.{1,65535}$", "short", ""],
  ["^{a}$", "{a}", "a"],
])("%s accepts %j and rejects %j", (source, valid, invalid) => {
  expect([testRegex(source, valid), testRegex(source, invalid)]).toEqual([true, false]);
});

const ARITHMETIC = `
?start: sum  // left recursion
?sum: product
    | sum "+" product -> add

    | sum "-" product
product: atom ("*" atom)*
atom.2: NUM | "(" sum ")"
%import common.NUMBER -> NUM
%import common (WS_INLINE, LF)
%ignore WS_INLINE
`;
const EDITS = `
start: "BEGIN" LF file+ "END" LF?
file: "FILE " path LF line*
path: /(.+)/
line: ("+" | "-" | " ") /(.*)/ LF -> line
%import common.LF
`;
const SCRIPT = String.raw`
start: with_header | body
with_header: HEADER /\r?\n/ TEXT
body: TEXT
HEADER: /[ \t]*\/\/ run:[^\r\n]*/
TEXT: /[\s\S]+/
`;

test.each([
  [ARITHMETIC, " 1.5 * (2 + 3e2) - 4 ", "1 * (2 + 3"],
  [ARITHMETIC, "12", "1 2"],
  [EDITS, "BEGIN\nFILE é.txt\n+a\r\n-\nEND", "BEGIN\nFILE a\nb\nEND"],
  [SCRIPT, "// run: now\nf()", ""],
  ['start: a a "x"\na: b\nb: | "y"', "x", "yyyx"],
  ['start: "select"i ["*"] ("0".."9")~2..3 "."{2}', "SeLeCt*123..", "select1.."],
  [String.raw`start: "a\"\n\\" /\w+/`, 'a"\n\\é', 'a"n\\e'],
])("Lark grammar %# accepts and rejects", (grammar, valid, invalid) => {
  expect([testLark(grammar, valid), testLark(grammar, invalid)]).toEqual([true, false]);
});

test("a recursive grammar matches exactly the balanced strings", () => {
  const isBalanced = (text: string): boolean =>
    text.includes("()") ? isBalanced(text.replace("()", "")) : text === "";
  const property = fc.property(fc.string({ unit: fc.constantFrom("(", ")"), maxLength: 10 }), (text) => {
    for (const grammar of ['start: | start start | "(" start ")"', 'start: ("(" start ")")*'])
      expect(testLark(grammar, text)).toBe(isBalanced(text));
  });
  fc.assert(property, { ...RUNS, numRuns: 500 });
});

test("2 MB of input fits the budget", () => {
  const lines = "+    const total = add(first, second);\n".repeat(52_000);
  expect(testLark(EDITS, `BEGIN\nFILE a\n${lines}END`)).toBe(true);
  expect(testLark(SCRIPT, `// run: now\n${lines}`)).toBe(true);
});

test.each([
  ["start: missing", '"missing" is not defined'],
  ['other: "a"', '"start" is not defined'],
  ['start: A\nA: "a" A', "recursive"],
  ["start: A\nA: start", "refers to the rule"],
  ["start: /(a)\\1/", "backreference"],
  ['start: "a', "not closed"],
  ["%declare A", "unsupported"],
  ["start: list{A}", "unsupported"],
  [`start: ${"(".repeat(9000)}`, "nested"],
  ['start: start start | "a"', "validation steps"],
])("Lark grammar %# is undecidable", (grammar, message) => {
  expect(() => testLark(grammar, "a".repeat(2000))).toThrow(message);
});

test("arbitrary syntax throws only UndecidableError", () => {
  const unit = fc.constantFrom(...'()[]{}|*+?\\/"^$-.:~ \na1,AP<=', "start", "%ignore", "%import");
  const property = fc.property(fc.string({ unit }), fc.constantFrom(testRegex, testLark), (source, testSyntax) => {
    try {
      testSyntax(`start: ${source}`, "start: a");
    } catch (error) {
      expect(error).toBeInstanceOf(UndecidableError);
    }
  });
  fc.assert(property, RUNS);
});
