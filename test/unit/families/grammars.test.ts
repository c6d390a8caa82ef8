import { describe, expect, test } from "vitest";
import { parseJson } from "../../../src/core/json/parse.ts";
import type { Json, JsonObject } from "../../../src/core/json/value.ts";
import { writeJson } from "../../../src/core/json/write.ts";
import type { AssistantOutput, Family, PromptRequest } from "../../../src/families/family.ts";
import { FAMILIES, getFamily } from "../../../src/families/registry.ts";
import { validateSchemaLimits } from "../../../src/preprocessing/schema-limits.ts";
import {
  buildRequest,
  buildTool,
  buildUserMessage,
  renderPromptText,
  renderRequest,
} from "../../support/families/requests.ts";

interface Format {
  type: string;
  value: string;
  pattern: string;
  grammar: string;
  excludes: string[];
  begin: string;
  end: string;
  content: Format;
  elements: Format[];
  tags: Format[];
  separator: string;
  min: number;
  max: number;
  json_schema: { type?: string; enum?: unknown[] };
}

const escapeRegex = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const JSON_VALUES: Record<string, string> = {
  object: '\\{(?:[^<"]|"[^"]*")*\\}',
  array: "\\[[^<]*\\]",
  integer: "-?\\d+",
  number: "-?[\\d.]+",
  boolean: "true|false",
  null: "null",
};

/** Supports only EBNF without recursion. */
function convertRuleToPattern(grammar: string, name: string): string {
  const body = grammar.match(new RegExp(`^${name} ::= (.*)$`, "m"))?.[1] ?? expect.unreachable(`no rule ${name}`);
  return body.replace(/"(?:\\.|[^"])*"|\[[^\]]*\]|\w+| /g, (token) => {
    if (token.startsWith('"')) return escapeRegex(JSON.parse(token));
    return /^\w/.test(token) ? `(?:${convertRuleToPattern(grammar, token)})` : token.trim();
  });
}

/** Approximates xgrammar with a regex: exact for markup, but checks only the type or enum of a JSON value. */
function convertFormatToPattern(format: Format): string {
  const buildGroup = (inner: Format) => `(?:${convertFormatToPattern(inner)})`;
  const patterns: Record<string, () => string | undefined> = {
    const_string: () => escapeRegex(format.value),
    regex: () => format.pattern,
    grammar: () => convertRuleToPattern(format.grammar, "root"),
    any_text: () => `(?:(?!${format.excludes.map(escapeRegex).join("|")})[^])*`,
    json_schema: () => format.json_schema.enum?.join("|") ?? JSON_VALUES[format.json_schema.type ?? ""],
    tag: () => escapeRegex(format.begin) + buildGroup(format.content) + escapeRegex(format.end),
    optional: () => `${buildGroup(format.content)}?`,
    star: () => `${buildGroup(format.content)}*`,
    repeat: () => `${buildGroup(format.content)}{${format.min},${format.max < 0 ? "" : format.max}}`,
    tags_with_separator: () => {
      const anyTag = `(?:${format.tags.map(buildGroup).join("|")})`;
      return `${anyTag}(?:${escapeRegex(format.separator)}${anyTag})*`;
    },
    sequence: () => format.elements.map(buildGroup).join(""),
    or: () => format.elements.map(buildGroup).join("|"),
  };
  return patterns[format.type]?.() ?? expect.unreachable(`unknown format ${JSON.stringify(format)}`);
}

const buildTurn = (content: string, ...calls: AssistantOutput["calls"]): AssistantOutput => ({
  reasoning: "Is 1 < 2?\n",
  content,
  calls,
});
const buildCall = (name: string, args: object = {}) => ({ name, arguments: JSON.stringify(args) });
const grep = buildCall("grep", { "-i": true, pattern: "<b>\n", 键: [1] });
const tools = [buildTool("grep"), buildTool("now")];
const format = { type: "json_object" } as const;

const BOOKING_SCHEMA: JsonObject = {
  properties: {
    city: { $ref: "#/$defs/name" },
    nights: { type: "integer" },
    note: { anyOf: [{ type: "string" }, { type: "null" }] },
    room: { enum: ["suite", 2] },
    next: { $ref: "#" },
  },
  required: ["city"],
  $defs: { name: { type: "string" } },
};
const buildBookingTurn = (args: object) => buildTurn("", buildCall("book", { city: "Oslo", ...args }));
const UNION_SCHEMA: JsonObject = {
  properties: { a: { type: "null" }, b: true },
  oneOf: [{ required: ["a"] }, { required: ["b"] }],
};

const CASES: [string, Partial<PromptRequest>, accepted: AssistantOutput[], rejected: AssistantOutput[]][] = [
  [
    "required",
    { tools, toolChoice: { mode: "required" } },
    [buildTurn("", grep, buildCall("now"))],
    [buildTurn(""), buildTurn("Hi"), buildTurn("", buildCall("rm"))],
  ],
  [
    "named",
    { tools: [buildTool("grep")], toolChoice: { mode: "named" } },
    [buildTurn("", grep)],
    [buildTurn("Hi"), buildTurn("", grep, grep)],
  ],
  [
    "not parallel",
    { tools, parallelCalls: false },
    [buildTurn("Hi"), buildTurn("Hi", grep)],
    [buildTurn("", grep, grep)],
  ],
  [
    "a format or a call",
    { format, tools },
    [buildTurn("{}"), buildTurn("", grep)],
    [buildTurn("Hi"), buildTurn("Hi", grep)],
  ],
  ["a format and no call", { format, tools, toolChoice: { mode: "none" } }, [buildTurn("{}")], [buildTurn("", grep)]],
  [
    "a forced call over a format",
    { format, tools, toolChoice: { mode: "required" } },
    [buildTurn("", grep)],
    [buildTurn("{}")],
  ],
  [
    "a later tool",
    { messages: [buildUserMessage("Go"), { role: "tools", tools }], toolChoice: { mode: "required" } },
    [buildTurn("", grep)],
    [buildTurn("Hi")],
  ],
];

/** Only for tagged arguments: the regex approximation does not check the members of a JSON object. */
const TAGGED_CASES: typeof CASES = [
  [
    "a strict tool",
    { tools: [...tools, buildTool("book", BOOKING_SCHEMA, true)] },
    [
      buildTurn("Hi", grep),
      buildBookingTurn({ nights: 2, note: null, room: 2 }),
      buildBookingTurn({ note: "null", room: "suite", next: { city: "Rome" } }),
    ],
    [
      buildTurn("", buildCall("book")),
      ...[{ nights: "two" }, { nights: 1.5 }, { room: "3" }, { pets: 1 }].map(buildBookingTurn),
    ],
  ],
  [
    "a strict union",
    { tools: [buildTool("pick", UNION_SCHEMA, true)] },
    [buildTurn("", buildCall("pick", { a: null })), buildTurn("", buildCall("pick", { b: [] }))],
    [buildTurn("", buildCall("pick"))],
  ],
];

test("a schema's enums may have 100,000 characters in all", () => {
  const buildEnumSchema = (length: number) => ({
    anyOf: [{ enum: ["a"] }, { enum: ["b".repeat(length - '["a"][""]'.length)] }],
  });
  expect(() => validateSchemaLimits(buildEnumSchema(100_000), "tools", "It")).not.toThrow();
  expect(() => validateSchemaLimits(buildEnumSchema(100_001), "tools", "It")).toThrow(
    "more than 100000 characters of enum values",
  );
});

test("tools that the model could not use are rejected", () => {
  expect(() => renderPromptText("generic", { tools, toolChoice: { mode: "required" } })).toThrow("cannot call tools");
  expect(renderPromptText("generic", { tools, toolChoice: { mode: "none" } })).toContain("Hello");
  const template = { source: { jinja: "{{ messages[0].content }}" }, thinking: undefined, kwargs: {} };
  expect(() => getFamily("deepseek-v3.1").renderPrompt(buildRequest({ tools, template }))).toThrow(
    "does not render `tools`",
  );
});

const renderCall = (family: Family, args: object) =>
  family.renderAssistantOutput(buildTurn("", buildCall("f", args)), false);
const TOOL_FAMILIES = [...FAMILIES].filter(([, family]) => family.supportsTools);
const TAGGED_FAMILIES = TOOL_FAMILIES.filter(([, family]) => !renderCall(family, { a: 1 }).includes('{"a":1}'));
const UNTYPED_FAMILIES = TAGGED_FAMILIES.filter(
  ([, family]) => renderCall(family, { a: 1 }) === renderCall(family, { a: "1" }),
);

function createGrammarHelpers(family: Family) {
  const { renderAssistantOutput } = family;
  const buildGrammarJson = (overrides: Partial<PromptRequest>) =>
    writeJson(family.buildGrammar(buildRequest(overrides), renderRequest(family, overrides).start));
  const buildStrictGrammar = (parameters: JsonObject) =>
    buildGrammarJson({ tools: [buildTool("strict", parameters, true)] });
  const buildGrammarRegex = (overrides: Partial<PromptRequest>) => {
    const { type, format } = JSON.parse(buildGrammarJson(overrides));
    expect(type).toBe("structural_tag");
    return new RegExp(`^(?:${convertFormatToPattern(format)})$`);
  };
  const expectCase = (...[, overrides, accepted, rejected]: (typeof CASES)[number]) => {
    for (const thinking of [false, true]) {
      const grammarRegex = buildGrammarRegex({ ...overrides, thinking });
      for (const turn of accepted) expect(renderAssistantOutput(turn, thinking)).toMatch(grammarRegex);
      for (const turn of rejected) expect(renderAssistantOutput(turn, thinking)).not.toMatch(grammarRegex);
    }
  };
  return { renderAssistantOutput, buildGrammarJson, buildStrictGrammar, buildGrammarRegex, expectCase };
}

describe.each([...FAMILIES])("an answer of %s", (_, family) => {
  const { renderAssistantOutput, buildGrammarJson, buildGrammarRegex, expectCase } = createGrammarHelpers(family);

  test("is constrained to its format", () =>
    expectCase("", { format }, [buildTurn("{}")], [buildTurn("Hi"), buildTurn("[]")]));

  test("may follow reasoning only if the prompt allows reasoning", () => {
    for (const thinking of [false, true]) {
      const isReasoning = renderRequest(family, { thinking }).start.channel === "reasoning";
      const grammarRegex = buildGrammarRegex({ format, thinking });
      expect(grammarRegex.test(renderAssistantOutput(buildTurn("{}"), true))).toBe(thinking || isReasoning);
      if (isReasoning) expect("{}").not.toMatch(grammarRegex);
    }
  });

  test("can continue after the end-of-reasoning marker", () => {
    const start = { channel: "content", midText: true } as const;
    const rest = convertFormatToPattern(
      JSON.parse(writeJson(family.buildGrammar(buildRequest({ format, thinking: true }), start))).format,
    );
    const [, answer] = renderAssistantOutput(buildTurn("{}"), true).split(family.endReasoning);
    expect(answer).toMatch(new RegExp(`^(?:${rest})$`));
  });

  test.each<[string, JsonObject, JsonObject]>([
    ["allOf", { allOf: [{ type: "integer" }, { minimum: 1 }] }, { anyOf: [{ type: "integer", minimum: 1 }] }],
    ["a union's siblings", { type: "integer", anyOf: [{ minimum: 1 }] }, { anyOf: [{ type: "integer", minimum: 1 }] }],
    ["the tighter bound", { minimum: 5, allOf: [{ minimum: 0 }] }, { anyOf: [{ minimum: 5 }] }],
    [
      "a refined property",
      { properties: { n: { type: "integer" } }, oneOf: [{ properties: { n: { minimum: 1 } } }] },
      { anyOf: [{ type: "integer", minimum: 1 }] },
    ],
    [
      "a shared type",
      { type: "integer", anyOf: [{ type: "number" }, { type: "null" }] },
      { anyOf: [{ type: "integer" }] },
    ],
    ["a shared choice", { enum: [1, 2], allOf: [{ enum: [2, 3] }] }, { anyOf: [{ enum: [2] }] }],
    [
      "refined items",
      { items: { type: "integer" }, allOf: [{ items: { minimum: 1 } }] },
      { anyOf: [{ type: "integer", minimum: 1 }] },
    ],
    ["zod 3's optional", { anyOf: [{ not: {} }, { type: "string" }] }, { anyOf: [{ type: "string" }] }],
    ["a draft 7 tuple", { items: [{ type: "string" }] }, { prefixItems: [{ type: "string" }], items: false }],
    ["a prefix", { pattern: "^a[$]" }, { pattern: '^(a[$])[^"\\\\<\\u0000-\\u001f]*$' }],
    [
      "a bare requirement",
      { required: ["a"] },
      { additionalProperties: true, required: ["a"], properties: { a: true } },
    ],
    [
      "a fixed object",
      { enum: [{ a: 1 }] },
      { anyOf: [{ type: "object", properties: { a: { const: 1 } }, required: ["a"], additionalProperties: false }] },
    ],
  ])("%s is normalized for xgrammar", (_, schema, expected) => {
    expect(buildGrammarJson({ format: { type: "json_schema", schema } })).toContain(JSON.stringify(expected));
  });

  test("a JSON string with a length can hold escapes, each as one character", () => {
    const text = { type: "string", minLength: 1, maxLength: 3 };
    const schema = {
      type: "object",
      properties: { a: { type: "array", items: text, maxItems: 2 }, b: text },
      required: ["b"],
    };
    const grammarRegex = buildGrammarRegex({ format: { type: "json_schema", schema }, thinking: false });
    const isAllowed = (value: object) =>
      grammarRegex.test(renderAssistantOutput(buildTurn(JSON.stringify(value)), false));
    expect([{ b: '"\n\\' }, { a: ["\t", "x"], b: "x" }].map(isAllowed)).toEqual([true, true]);
    expect([{ b: "" }, { b: "\n\n\n\n" }, { a: ["x"] }].map(isAllowed)).toEqual([false, false, false]);
    expect(isAllowed({ a: ["x", "y", "z"], b: "x" })).toBe(false);
  });
});

describe.each(TOOL_FAMILIES)("the calls of %s", (_, family) => {
  const { renderAssistantOutput, buildGrammarJson, buildStrictGrammar, buildGrammarRegex, expectCase } =
    createGrammarHelpers(family);

  test.each(CASES)("are constrained by %s", expectCase);

  test("no call can start inside reasoning or prose", () => {
    const grammarRegex = buildGrammarRegex({ tools, parallelCalls: false, thinking: true });
    const injectedCall = renderAssistantOutput(buildTurn("", buildCall("rm")), false).replace(family.endReasoning, "");
    expect(renderAssistantOutput({ ...buildTurn("Hi"), reasoning: injectedCall }, true)).not.toMatch(grammarRegex);
    expect(renderAssistantOutput(buildTurn(injectedCall), true)).not.toMatch(grammarRegex);
  });

  test("there is no think section once a prefill has closed it", () => {
    const overrides = buildRequest({ tools, parallelCalls: false });
    const start = { channel: "content", midText: true } as const;
    expect(family.buildGrammar({ ...overrides, thinking: true }, start)).toEqual(family.buildGrammar(overrides, start));
  });

  test("schemas keep their numbers and their key order", () => {
    const json = '{"type":"object","properties":{"b":{"maximum":9007199254740993},"2":{"const":1.0}}}';
    const schema = parseJson(json) as JsonObject;
    expect(buildGrammarJson({ format: { type: "json_schema", schema } })).toContain(json);
    expect(buildStrictGrammar({ properties: { value: schema } })).toContain(json);
  });

  test("a recursive argument includes only the definitions that it references", () => {
    const buildNode = (name: string) => ({ type: "array", items: { $ref: `#/$defs/${name}` } });
    const json = buildStrictGrammar({
      properties: { tree: buildNode("a~1b") },
      $defs: { "a/b": buildNode("a~1b"), unused: {} },
    });
    expect(json).toContain(`"$defs":${JSON.stringify({ d0: buildNode("d0") })}`);
  });

  test("a schema that would take the cluster seconds to compile is rejected", () => {
    const buildWideSchema = (count: number, overrides: JsonObject = {}): JsonObject => ({
      properties: Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, { type: "null" }])),
      ...overrides,
    });
    const buildAnswerGrammar = (schema: JsonObject) => buildGrammarJson({ format: { type: "json_schema", schema } });
    for (const buildGrammar of [buildAnswerGrammar, buildStrictGrammar]) {
      expect(buildGrammar(buildWideSchema(500))).toContain("k499");
      expect(() => buildGrammar(buildWideSchema(3000))).toThrow("too large");
      expect(() => buildGrammar(buildWideSchema(300, { minProperties: 1 }))).toThrow("too large");
    }
  });

  test("a strict schema that cannot be enforced is rejected", () => {
    const exponentialUnions = Array.from({ length: 25 }, (_, index) => ({
      anyOf: Array(2).fill({ $ref: `#/$defs/${index + 1}` }),
    }));
    expect(() =>
      buildStrictGrammar({
        properties: { a: { $ref: "#/$defs/0" } },
        required: ["a"],
        $defs: { ...exponentialUnions, 25: {} } as unknown as JsonObject,
      }),
    ).toThrow("too large");
    expect(() => buildStrictGrammar({ properties: { a: { $ref: "#/$defs/gone" } } })).toThrow("unresolvable $ref");
    expect(() => buildStrictGrammar({ properties: { a: { $ref: "#/properties/a" } }, required: ["a"] })).toThrow(
      "No arguments",
    );
    expect(() => buildStrictGrammar({ type: "string" })).toThrow("No arguments");
  });
});

describe.each(TAGGED_FAMILIES)("the tagged arguments of %s", (_, family) => {
  const { renderAssistantOutput, buildGrammarRegex, expectCase } = createGrammarHelpers(family);

  test.each(TAGGED_CASES)("are constrained by %s", expectCase);

  test("a value cannot have another type than its schema's", () => {
    const grammarRegex = buildGrammarRegex({ tools: [buildTool("book", BOOKING_SCHEMA, true)] });
    const isUntyped = UNTYPED_FAMILIES.some(([, other]) => other === family);
    for (const args of [{ city: 1 }, { nights: "2" }, { note: 1 }, { room: "2" }]) {
      // With no type in the tag, each of these is also the serialization of a valid value.
      expect(grammarRegex.test(renderAssistantOutput(buildBookingTurn(args), false))).toBe(isUntyped);
    }
  });

  test("a string with minLength cannot extend past its closer", () => {
    const parameters = { properties: { a: { type: "string", minLength: 3 }, n: { type: "integer" } }, required: ["n"] };
    const grammarRegex = buildGrammarRegex({ tools: [buildTool("f", parameters, true)], thinking: false });
    for (const a of ["a<b", "|a|", "long <|"]) expect(renderCall(family, { a, n: 1 })).toMatch(grammarRegex);
    expect(renderCall(family, { a: "ab", n: 1 })).not.toMatch(grammarRegex);
    expect(renderCall(family, { a: "abc", other: "", n: 1 })).not.toMatch(grammarRegex);
  });

  test("a declared argument cannot be repeated as an additional property", () => {
    const parameters = { properties: { "a-b": { type: "integer" } }, additionalProperties: { type: "string" } };
    const grammarRegex = buildGrammarRegex({ tools: [buildTool("f", parameters, true)], thinking: false });
    expect(renderAssistantOutput(buildTurn("", buildCall("f", { a: "", "a-bc": "" })), false)).toMatch(grammarRegex);
    expect(renderAssistantOutput(buildTurn("", buildCall("f", { "a-b": "" })), false)).not.toMatch(grammarRegex);
  });
});

describe.each(UNTYPED_FAMILIES)("a string in the untyped tags of %s", (_, family) => {
  const string = { type: "string" };

  test.each<[JsonObject, accepted: Json[], rejected: string[]]>([
    [string, ["123", "true", "{}"], []],
    [{ type: ["string", "integer", "null"] }, ["123", "1st", "None"], []],
    [{ anyOf: [string, { enum: [500] }] }, ["", "abc", "<b>", "1st", "2026-01-02", 500], ["123", " 123", "-1", "1e1 "]],
    [
      { anyOf: [string, { type: "object", required: ["a"] }, { const: true }] },
      ["123", "The", "Fa", "False alarm", true],
      ["False", "false ", " {}"],
    ],
    [{ enum: ["1", "a", 2] }, ["a", 2], ["1"]],
  ])("cannot be parsed as a value that violates %j", (schema, accepted, rejected) => {
    const grammarRegex = createGrammarHelpers(family).buildGrammarRegex({
      tools: [buildTool("f", { properties: { v: schema } }, true)],
    });
    for (const value of accepted) expect(renderCall(family, { v: value })).toMatch(grammarRegex);
    for (const value of rejected) expect(renderCall(family, { v: value })).not.toMatch(grammarRegex);
  });
});
