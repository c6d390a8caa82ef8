import type { Json, JsonObject } from "../../../src/core/json/value.ts";
import type { AssistantOutput, PromptRequest } from "../../../src/families/family.ts";
import { buildTool } from "../../support/families/requests.ts";

export interface Case {
  name: string;
  request: Partial<PromptRequest>;
  valid: AssistantOutput[];
  invalid: AssistantOutput[];
}

type SchemaCase = [name: string, schema: JsonObject, valid: Json[], invalid: Json[]];

const string = { type: "string" };
const integer = { type: "integer" };
const buildObjectSchema = (properties: JsonObject, overrides: JsonObject = {}): JsonObject => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
  ...overrides,
});
/** A schema whose one property `v` has this schema. */
const wrapSchema = (v: JsonObject, $defs: JsonObject = {}): JsonObject => buildObjectSchema({ v }, { $defs });
const wrapValues = (...values: Json[]): Json[] => values.map((v) => ({ v }));
const buildRef = (name: string): JsonObject => ({ $ref: `#/$defs/${name}` });

const MARKERS = '</think></｜DSML｜parameter></｜DSML｜ parameter><|close|>argument<|sep|></tool_call><|end|> "\\';
const MAX_SAFE = Number.MAX_SAFE_INTEGER;

const SCHEMAS: SchemaCase[] = [
  [
    "scalars",
    buildObjectSchema({ s: string, i: integer, n: { type: "number" }, b: { type: "boolean" } }, { required: ["s"] }),
    [{ s: "" }, { s: ' <b>"键"\n', i: -3, n: 0.5, b: true }],
    [{}, { s: 1 }, { s: "", i: "1" }, { s: "", i: 1.5 }, { s: "", x: 1 }],
  ],
  [
    "safe integers",
    wrapSchema({ ...integer, minimum: -MAX_SAFE, maximum: MAX_SAFE }),
    wrapValues(MAX_SAFE, -MAX_SAFE, 0),
    wrapValues(MAX_SAFE + 1),
  ],
  [
    "$ref",
    wrapSchema(buildRef("a"), { a: buildRef("b"), b: buildObjectSchema({ id: integer }) }),
    wrapValues({ id: 1 }),
    wrapValues({}, { id: "1" }),
  ],
  ["anyOf", wrapSchema({ anyOf: [string, { type: "null" }] }), wrapValues("null", null), wrapValues(1)],
  [
    "a string or a bounded value",
    wrapSchema({ anyOf: [string, { ...integer, minimum: 500 }, { type: "array", items: integer }, { const: true }] }),
    wrapValues("abc", "", "<b>", "1st", "1.2.3", "True north", "Fa", 500, [1], true),
    wrapValues(123, ["a"], false),
  ],
  ["an enum string that parses as a number", wrapSchema({ enum: ["1", "a", 2] }), wrapValues("a", 2), wrapValues(1)],
  [
    "a list of types",
    wrapSchema({ type: ["integer", "array"], items: string }),
    wrapValues(1, ["a"]),
    wrapValues("a", [1]),
  ],
  [
    "recursion",
    wrapSchema(buildRef("tree"), {
      tree: buildObjectSchema({ kids: { type: "array", items: buildRef("tree"), maxItems: 2 } }),
    }),
    wrapValues({ kids: [{ kids: [] }] }),
    wrapValues({ kids: [{}] }),
  ],
  [
    "recursion to the root",
    wrapSchema({ anyOf: [{ $ref: "#" }, integer] }),
    wrapValues({ v: { v: 1 } }),
    wrapValues({ v: "1" }),
  ],
  [
    "enum",
    wrapSchema({ enum: ["a", 2, { x: 1, y: [1, 2] }] }),
    wrapValues("a", 2, { x: 1, y: [1, 2] }),
    wrapValues("2", { x: 1 }),
  ],
  ["a $ref that is data", wrapSchema({ const: { $ref: "#/x" } }), wrapValues({ $ref: "#/x" }), wrapValues({})],
  [
    "length bounds",
    wrapSchema({ ...string, minLength: 1, maxLength: 40 }),
    wrapValues("<", "a\u00e9"),
    wrapValues("", "a".repeat(41)),
  ],
  [
    "an escape within maxLength",
    wrapSchema({ ...string, maxLength: 4 }),
    wrapValues('a\n"\\', ""),
    wrapValues("a\n\n\nb"),
  ],
  [
    "nested length bounds",
    wrapSchema(
      { type: "array", items: buildRef("note"), minItems: 1 },
      {
        note: buildObjectSchema(
          { id: integer, text: { type: ["string", "null"], minLength: 1, maxLength: 300 }, reply: buildRef("note") },
          { required: [] },
        ),
      },
    ),
    wrapValues([{}], [{ text: 'a\n"b"' }, { id: 1, text: null }], [{ id: 1, reply: { text: "a" } }]),
    wrapValues([], [{ text: "" }], [{ text: "a".repeat(301) }], [{ x: 1 }], [{ reply: { text: "" } }]),
  ],
  [
    "length bounds in an array with item count bounds",
    wrapSchema({ type: "array", items: { ...string, maxLength: 9 }, minItems: 2, maxItems: 3 }),
    wrapValues(["a\nb", ""], ["a", "b", '"']),
    wrapValues([], ["a"], ["a", "b", "c", "d"], ["a", "a".repeat(10)]),
  ],
  [
    "a large maxLength",
    wrapSchema({ type: "array", items: { ...string, maxLength: 100_000 }, maxItems: 1000 }),
    wrapValues([], ["键\u{1f60a}\n".repeat(50), "a"]),
    wrapValues([1]),
  ],
  [
    "multi-byte characters within maxLength",
    wrapSchema({ ...string, maxLength: 2 }),
    wrapValues("键\u{1f60a}"),
    wrapValues("键键键"),
  ],
  [
    "escapes within minLength and maxLength",
    wrapSchema({ type: "array", items: { ...string, minLength: 20, maxLength: 24 } }),
    wrapValues(["\n".repeat(20)], [`${"a".repeat(21)}\n\u0001`, "键".repeat(24)]),
    wrapValues(["\n".repeat(19)], ["a".repeat(25)], [`${"a".repeat(23)}\na`], ["\n".repeat(25)]),
  ],
  [
    "not empty",
    buildObjectSchema({ v: { ...string, minLength: 1 }, n: integer }),
    [{ v: "<p>", n: 1 }],
    [{ v: "a", n: "x" }],
  ],
  [
    "minLength",
    buildObjectSchema({ v: { ...string, minLength: 3 }, n: integer }),
    ["a<b", "|a|", "键é\u{1f60a} <|"].map((v) => ({ v, n: 1 })),
    [
      { v: "ab", n: 1 },
      { v: "abc", m: "", n: 1 },
      { v: "", m: "abc", n: 1 },
    ],
  ],
  [
    "an unknown format",
    buildObjectSchema({ v: { ...string, format: "path" }, n: integer }),
    [{ v: "/", n: 1 }],
    [{ v: "/", n: "" }],
  ],
  ["a pattern", wrapSchema({ ...string, pattern: "^[a-c]{2}-\\d+$" }), wrapValues("ab-12"), wrapValues("ab-", "abc-1")],
  [
    "a repetition count over 128 in a pattern",
    wrapSchema({ ...string, pattern: "^a{1,200}$" }),
    wrapValues("a", "a".repeat(200)),
    wrapValues("", "a".repeat(201)),
  ],
  ["a prefix", wrapSchema({ ...string, pattern: "^https://" }), wrapValues("https://a.b/c"), wrapValues("a https://")],
  ["a suffix", wrapSchema({ ...string, pattern: "[a-z]$" }), wrapValues("1/b.py"), wrapValues("a.1")],
  [
    "a draft 7 tuple",
    wrapSchema({ type: "array", items: [string, integer] }),
    wrapValues(["a", 1]),
    wrapValues([1, 1]),
  ],
  [
    "zod 3's optional",
    wrapSchema({ anyOf: [{ anyOf: [{ not: {} }, string] }, { type: "null" }] }),
    wrapValues("a", "The"),
    wrapValues(1),
  ],
  [
    "a bound beside a $ref",
    wrapSchema({ ...buildRef("a"), minimum: 5 }, { a: { ...integer, minimum: 0 } }),
    wrapValues(5),
    wrapValues(1),
  ],
  [
    "a refined property",
    wrapSchema(buildObjectSchema({ n: integer }, { oneOf: [{ properties: { n: { minimum: 1 } } }] })),
    wrapValues({ n: 1 }),
    wrapValues({ n: 0 }, { n: "x" }),
  ],
  [
    "markers in JSON strings",
    wrapSchema({ type: "array", items: string, maxItems: 2 }),
    wrapValues([MARKERS]),
    wrapValues([1]),
  ],
  [
    "additional properties",
    buildObjectSchema({ a: integer, "a-b": integer }, { additionalProperties: string, required: ["a"] }),
    [{ a: 1, ab: "x", "-i": "y" }],
    [
      { a: 1, b: 2 },
      { a: 1, "a-b": "x" },
    ],
  ],
  ["required alone", wrapSchema({ type: "object", required: ["a"] }), wrapValues({ a: 1, b: 2 }), wrapValues({})],
  [
    "allOf",
    wrapSchema({ type: "array", items: { allOf: [buildRef("integer"), { minimum: 1 }] } }, { integer }),
    wrapValues([1]),
    wrapValues([0], ["a"]),
  ],
  [
    "types, enums and items that narrow each other",
    buildObjectSchema({
      t: { type: ["integer", "null"], allOf: [{ type: ["number", "boolean"] }] },
      e: { enum: ["a", "b"], allOf: [{ enum: ["b", "c"] }] },
      i: { type: "array", items: integer, allOf: [{ items: { minimum: 1 } }] },
    }),
    [{ t: 1, e: "b", i: [1] }],
    [
      { t: true, e: "b", i: [] },
      { t: 0.5, e: "b", i: [] },
      { t: 1, e: "c", i: [] },
      { t: 1, e: "b", i: ["a"] },
      { t: 1, e: "b", i: [0] },
    ],
  ],
  [
    "keywords beside a union",
    wrapSchema({ type: "array", items: { ...integer, anyOf: [{ maximum: 1 }, { minimum: 5 }] } }),
    wrapValues([1, 5]),
    wrapValues([3], ["a"]),
  ],
];

/** How a value is encoded in the model's output. An answer is always JSON. */
export type ValueEncoding = "JSON" | "tags" | "untyped tags";

/** Schemas that xgrammar, or Sluice's grammar, does not enforce exactly. `only` restricts a gap to one encoding. */
export const KNOWN_GAPS: [...SchemaCase, only?: ValueEncoding][] = [
  ["a length beside a pattern", wrapSchema({ ...string, pattern: "^a+$", maxLength: 2 }), [], wrapValues("aaa")],
  ["uniqueItems", wrapSchema({ type: "array", items: integer, uniqueItems: true }), [], wrapValues([1, 1])],
  ["not", wrapSchema({ ...integer, not: { const: 1 } }), [], wrapValues(1)],
  ["overlapping oneOf", wrapSchema({ oneOf: [integer, { type: "number" }] }), [], wrapValues(1)],
  [
    "a pattern that matches a closing tag",
    buildObjectSchema({ v: { ...string, pattern: "^[^@]*$" }, n: integer }),
    [],
    [{ v: "", m: "", n: 1 }],
    "tags",
  ],
  [
    "an escape in a JSON string that has a length, in a map",
    wrapSchema({ type: "object", additionalProperties: { ...string, maxLength: 9 } }),
    wrapValues({ k: "a\nb" }),
    [],
  ],
  [
    "an untyped closing tag in a JSON string",
    wrapSchema({ type: "array", items: string }),
    wrapValues(["</parameter></arg_value>"]),
    [],
    "untyped tags",
  ],
  [
    "an untyped string that begins with a space, beside a bounded number",
    wrapSchema({ anyOf: [string, { ...integer, minimum: 500 }] }),
    wrapValues(" 1st"),
    [],
    "untyped tags",
  ],
  [
    "an untyped string whose pattern matches a number",
    wrapSchema({
      anyOf: [
        { ...string, pattern: "^\\d$" },
        { ...integer, minimum: 500 },
      ],
    }),
    [],
    wrapValues(1),
    "untyped tags",
  ],
  ["< with | or / within minLength", wrapSchema({ ...string, minLength: 3 }), wrapValues("|</"), [], "tags"],
];

/** With a space after each comma and colon, as the models write JSON. */
const stringifyWithSpaces = (value: Json): string =>
  JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
const buildTurn = (content: string, ...calls: AssistantOutput["calls"]): AssistantOutput => ({
  reasoning: "Is 1 < 2?",
  content,
  calls,
});
const buildCall = (name: string, args: Json = {}) => ({ name, arguments: stringifyWithSpaces(args) });

/** Two cases for a schema: as a strict tool's parameters, and as a response format. */
export function buildSchemaCases([name, schema, valid, invalid]: [...SchemaCase, ...unknown[]]): Case[] {
  const toCallTurn = (value: Json): AssistantOutput => buildTurn("", buildCall("f", value));
  const toAnswerTurn = (value: Json): AssistantOutput => buildTurn(stringifyWithSpaces(value));
  return [
    {
      name: `${name}, in a call`,
      request: { tools: [buildTool("f", schema, true)], toolChoice: { mode: "named", allowedNames: ["f"] } },
      valid: valid.map(toCallTurn),
      invalid: invalid.map(toCallTurn),
    },
    {
      name: `${name}, in an answer`,
      request: { format: { type: "json_schema", schema } },
      valid: valid.map(toAnswerTurn),
      invalid: invalid.map(toAnswerTurn),
    },
  ];
}

const tools = [buildTool("grep"), buildTool("now")];
const grep = buildCall("grep", { "-i": true, pattern: "<b>\n", 键: [1] });
const format = { type: "json_object" } as const;
const required = { mode: "required" } as const;
const countTool = buildTool("count", wrapSchema(integer), true);

const TOOL_CHOICE_CASES: [string, Case["request"], AssistantOutput[], AssistantOutput[]][] = [
  [
    "required",
    { tools, toolChoice: required },
    [buildTurn("", grep, buildCall("now"))],
    [buildTurn("Hi"), buildTurn("", buildCall("rm"))],
  ],
  [
    "named",
    { tools, toolChoice: { mode: "named", allowedNames: ["grep"] } },
    [buildTurn("", grep)],
    [buildTurn("", buildCall("now")), buildTurn("", grep, grep)],
  ],
  [
    "not parallel",
    { tools, parallelCalls: false },
    [buildTurn("Hi"), buildTurn("Hi", grep)],
    [buildTurn("", grep, grep)],
  ],
  [
    "a strict tool",
    { tools: [...tools, countTool] },
    [buildTurn("Hi"), buildTurn("Hi", grep, buildCall("count", { v: 1 }))],
    [buildTurn("", buildCall("count"))],
  ],
  ["json_object", { format }, [buildTurn('{"a": [1]}')], [buildTurn("Hi"), buildTurn("[]")]],
  [
    "a format or a call",
    { format, tools },
    [buildTurn("{}"), buildTurn("", grep)],
    [buildTurn("Hi"), buildTurn("Hi", grep)],
  ],
  ["a format and no call", { format, tools, toolChoice: { mode: "none" } }, [buildTurn("{}")], [buildTurn("", grep)]],
  ["a forced call over a format", { format, tools, toolChoice: required }, [buildTurn("", grep)], [buildTurn("{}")]],
];

export const CASES: Case[] = [
  ...TOOL_CHOICE_CASES.map(([name, request, valid, invalid]) => ({ name, request, valid, invalid })),
  ...SCHEMAS.flatMap(buildSchemaCases),
];
