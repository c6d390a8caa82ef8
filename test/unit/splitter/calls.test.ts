import { describe, expect, test } from "vitest";
import { dsmlDialect } from "../../../src/families/deepseek/dialect.ts";
import { collectEvents, getPartialResult } from "../../support/splitter/split.ts";
import {
  buildArgument,
  buildCall,
  buildInvoke,
  buildParameter,
  buildResult,
  expandDsml,
  expandXtml,
  ONE_CALL,
  splitDsml,
  splitXtml,
  THINKING,
  TRUNCATED,
  wrapCalls,
  wrapInvokes,
} from "./shorthand.ts";

const DSML_CALL_OPENER = '<§invoke name="f">\n';
const XTML_CALL_OPENER = '«tools»«call tool="f" index="1"»';

describe("calls", () => {
  test("a call inside a code fence is parsed", () => {
    expect(splitDsml(`\`\`\`\n${buildInvoke()}\n\`\`\``)).toEqual(
      buildResult({ content: "```\n```", calls: ONE_CALL }),
    );
  });

  test("a call is emitted once its name is complete, and its string arguments stream", () => {
    expect(getPartialResult(dsmlDialect, expandDsml(DSML_CALL_OPENER)).calls).toEqual([["f", ""]]);
    expect(
      getPartialResult(dsmlDialect, expandDsml(`${DSML_CALL_OPENER}<§parameter name="k" string="true">a"b`)).calls,
    ).toEqual([["f", '{"k": "a\\"b']]);
  });

  test("identical calls are all kept, each with its own id", () => {
    const ids = collectEvents(dsmlDialect, [expandDsml(buildInvoke().repeat(3))]).flatMap((event) =>
      event.type === "call" ? [event.id] : [],
    );
    expect(new Set(ids).size).toBe(3);
    for (const id of ids) expect(id).toMatch(/^call_[0-9a-f]{24}$/);
  });

  test.each([
    `<§function_calls>\n${buildInvoke()}\n</§ calls>`,
    `<§toolcalls>\n${buildInvoke()}`,
    `<§tool_calls\n${buildInvoke()}`,
    `<§tools>\n${buildInvoke()}\n</§tools>`,
    `${buildInvoke()}\n</§tool_calls>`,
    '<§ calls>\n<§ invoke name="f">\n</§invoke>\n</§tool_calls>',
    '<§ invoke name="f" />',
    `<§calls>\n${DSML_CALL_OPENER}</§calls>`,
  ])("the call is parsed despite the wrapper or tag variant in %j", (text) => {
    expect(splitDsml(`a\n\n${text}`)).toEqual(buildResult({ content: "a", calls: ONE_CALL }));
  });

  test("the next call closes an unclosed call", () => {
    const calls = [
      ["f", '{"k": "v"}'],
      ["g", "{}"],
    ];
    expect(splitDsml(`${DSML_CALL_OPENER}${buildParameter("k", "v")}\n${buildInvoke("", "g")}`).calls).toEqual(calls);
    expect(splitXtml(`${XTML_CALL_OPENER}${buildArgument("k", "v")}${buildCall("", "g")}`).calls).toEqual(calls);
  });

  test("an unknown name is forwarded, and an empty one drops only its own call", () => {
    const expected = buildResult({ calls: [["functions.g:0", "{}"]] });
    expect(
      splitDsml(
        wrapInvokes(
          `${buildInvoke(buildParameter("k", "v"), "")}<§invoke>x</§invoke>${buildInvoke("", "functions.g:0")}`,
        ),
      ),
    ).toEqual(expected);
    expect(splitXtml(wrapCalls(buildCall(buildArgument("k", "v"), "") + buildCall("", "functions.g:0")))).toEqual(
      expected,
    );
  });

  test("with no tools, DeepSeek's markup is text and K3's is discarded", () => {
    const text = `a\n\n${wrapInvokes(buildInvoke())}\n<§inv`;
    expect(splitDsml(text, { tools: [] })).toEqual(buildResult({ content: expandDsml(text) }));
    expect(splitDsml(text, { tools: [], ...THINKING })).toEqual(buildResult({ reasoning: expandDsml(text) }));
    expect(splitXtml(`a${wrapCalls(buildCall(buildArgument("k", "v")))}`, { tools: [] })).toEqual(
      buildResult({ content: "a" }),
    );
  });

  test("blocked calls and calls beyond maxCalls are discarded, and a blocked call does not count toward maxCalls", () => {
    const text = buildInvoke(buildParameter("k", "v"), "g") + buildInvoke() + buildInvoke(buildParameter("k", "v"));
    expect(splitDsml(text, { blockedToolNames: new Set(["g"]), maxCalls: 1 })).toEqual(
      buildResult({ calls: ONE_CALL }),
    );
    expect(splitDsml(text, { maxCalls: 0 })).toEqual(buildResult({}));
  });
});

describe("arguments", () => {
  const getDsmlArguments = (body: string) => splitDsml(buildInvoke(body)).calls[0]?.[1];
  const getXtmlArguments = (body: string) => splitXtml(wrapCalls(buildCall(body))).calls[0]?.[1];

  test.each(['{"a":1.0,\n "b": [ ]}', "{'a': oops,}}", '{"a": "\\" </§invoke> «/json»∎ \\\\", "b": " "}'])(
    "the JSON body %j passes as written",
    (body) => {
      expect(getDsmlArguments(body)).toBe(expandDsml(body));
      expect(getXtmlArguments(`«json type="object"»${body}«/json»`)).toBe(expandXtml(body));
    },
  );

  test("K3's json tag passes any text through", () => {
    expect(getXtmlArguments('«json type="object"»not json«/json»')).toBe("not json");
    expect(getXtmlArguments('«json type="object"»«/json»')).toBe("{}");
  });

  test("a body and tagged values never mix: the first wins", () => {
    expect(getDsmlArguments(`{"a": 1}\n${buildParameter("k", "v")}`)).toBe('{"a": 1}');
    expect(getXtmlArguments(`${buildArgument("k", "v")}«json»{"a": 1}«/json»`)).toBe('{"k": "v"}');
  });

  test("a tagged value is verbatim up to its own closer", () => {
    const value = '\n &amp; </think>∎ </§invoke> <§parameter name="x"> </parameter>\n</§tool_calls>\n';
    expect(getDsmlArguments(buildParameter("k", value))).toBe(`{"k": ${JSON.stringify(expandDsml(value))}}`);
    expect(getXtmlArguments(buildArgument("k", " \n«/call»«/arguments»[EOS] "))).toBe(
      '{"k": " \\n<|close|>call<|sep|><|close|>arguments<|sep|>[EOS] "}',
    );
  });

  test("only K3 decodes entities, in attributes and once", () => {
    expect(getXtmlArguments(buildArgument("&amp;quot;&quot;&lt;", ""))).toBe('{"&quot;\\"&lt;": ""}');
    expect(getDsmlArguments(buildParameter('a>b"c&amp;', ""))).toBe('{"a>b\\"c&amp;": ""}');
  });

  test.each(['<§parameter name="b" string="false">', '<§ parameter string="false" name="b">', '<parameter name="b">'])(
    "a line that starts with %s ends a DSML value",
    (opener) =>
      expect(getDsmlArguments(`<§parameter name="a" string="true">x\n\n${opener}2`)).toBe('{"a": "x\\n", "b": 2}'),
  );

  test("a parameter that opens without the DSML token may close without it", () => {
    expect(getDsmlArguments('<parameter name="a" string="true">1</parameter>')).toBe('{"a": "1"}');
  });

  test("a K3 value's closer may lack its separator", () => {
    expect(getXtmlArguments(`«argument key="a" type="string"»x«/argument${buildArgument("b", "y")}`)).toBe(
      '{"a": "x", "b": "y"}',
    );
  });

  test.each([
    ["1.0", "1.0"],
    ["18446744073709551615", "18446744073709551615"],
    ['{"2":1e2,"1":[]}', '{"2":1e2,"1":[]}'],
    ['"a"', '"a"'],
    [" null\n", "null"],
    ["True", '"True"'],
    [" [1, ", '" [1, "'],
    ["", '""'],
  ])("tagged as JSON, %j gives %s", (value, json) => {
    expect(getDsmlArguments(buildParameter("k", value, false))).toBe(`{"k": ${json}}`);
    expect(getXtmlArguments(buildArgument("k", value, "number"))).toBe(`{"k": ${json}}`);
  });

  test("a value tagged as JSON is buffered until it closes", () => {
    expect(
      getPartialResult(dsmlDialect, expandDsml(`${DSML_CALL_OPENER}<§parameter name="k" string="false">[1`)),
    ).toMatchObject({
      calls: [["f", '{"k": ']],
      hasBufferedText: true,
    });
  });

  test("arguments are never unwrapped or merged", () => {
    expect(getDsmlArguments(buildParameter("arguments", '{"a": 1}', false).repeat(2))).toBe(
      '{"arguments": {"a": 1}, "arguments": {"a": 1}}',
    );
  });
});

describe("a value with no type tag", () => {
  const $defs = { "a/b": { type: "integer" }, loop: { anyOf: [{ $ref: "#/$defs/loop" }, { type: "null" }] } };
  const getArguments = (parameters: object, value: string) =>
    splitDsml(buildInvoke(`<§parameter name="k">${value}</§parameter>`), {
      tools: [{ name: "f", parameters: { ...parameters, $defs } }],
    }).calls[0]?.[1];

  test.each([
    [{ type: "string" }, "12", '"12"'],
    [{ type: "integer" }, "12", "12"],
    [{ type: "integer" }, "1.5", '"1.5"'],
    [{ type: "integer" }, "007", '"007"'],
    [{ type: "number" }, "1.0", "1.0"],
    [{ type: "boolean" }, "True", "true"],
    [{ type: "object" }, "[1]", '"[1]"'],
    [{ type: ["string", "null"] }, "None", "null"],
    [{ type: ["string", "null"] }, "false", '"false"'],
    [{ anyOf: [{ type: "string" }, { type: "array" }] }, "[1]", "[1]"],
    [{ oneOf: [{ type: "string" }, { $ref: "#/$defs/a~1b" }] }, "3", "3"],
    [{ $ref: "#/$defs/loop" }, "null", "null"],
    [{ $ref: "#/$defs/loop" }, "3", '"3"'],
    [{ enum: ["1", "2"] }, "1", '"1"'],
    [{ const: 1 }, "1", "1"],
    [{ description: "anything" }, "{}", "{}"],
    [{}, '"a"', '"\\"a\\""'],
  ])("under %j, %j gives %s", (schema, value, json) => {
    expect(getArguments({ properties: { k: schema } }, value)).toBe(`{"k": ${json}}`);
  });

  test("its schema is found through the tool's own alternatives, and without one it may take any type", () => {
    expect(getArguments({ anyOf: [{ properties: { k: { type: "string" } } }] }, "1")).toBe('{"k": "1"}');
    expect(getArguments({ additionalProperties: { type: "string" } }, "1")).toBe('{"k": "1"}');
    expect(getArguments({ properties: {} }, "1")).toBe('{"k": 1}');
  });
});

describe("end of output", () => {
  test("the finish reason stays length, and complete calls are kept", () => {
    expect(splitDsml(`${buildInvoke()}\n<§invoke name="g`, TRUNCATED)).toEqual(
      buildResult({ calls: ONE_CALL, finish: "length" }),
    );
    expect(splitXtml(`«tools»${buildCall()}«call tool="g`, TRUNCATED)).toEqual(
      buildResult({ calls: ONE_CALL, finish: "length" }),
    );
  });

  test("a call whose name is complete is kept, though its tag is not", () => {
    const expected = buildResult({ content: "a", calls: [["f", ""]], finish: "length" });
    expect(splitDsml('a\n\n<§invoke name="f"', TRUNCATED)).toEqual(expected);
    for (const tail of ["", " ind", ' index="1"'])
      expect(splitXtml(`a«tools»«call tool="f"${tail}`, TRUNCATED)).toEqual(expected);
  });

  test.each(["", "∎"])("a stop with %j inside a call's tag keeps the call only if its name is complete", (end) => {
    expect(splitDsml(`<§invoke name="f"${end}`)).toEqual(buildResult({ calls: ONE_CALL }));
    expect(splitXtml(`«call tool="f" index="1"${end}`)).toEqual(buildResult({ calls: ONE_CALL }));
    expect(splitDsml(`<§invoke name="f${end}`)).toEqual(buildResult({}));
    expect(splitXtml(`«call tool="f${end}`)).toEqual(buildResult({}));
  });

  test.each([
    ["", ""],
    [buildParameter("k", "v"), '{"k": "v"'],
    ['<§parameter name="k" string="true">v</§para', '{"k": "v'],
    ['<§parameter name="k" string="true">v</', '{"k": "v</'],
    ['<§parameter name="k" string="false">[1, 2', '{"k": [1, 2'],
    ['<§parameter name="k" string="false">1}', '{"k": "1}'],
    ['{"k": "v', '{"k": "v'],
  ])("truncated after %j, a call keeps %j", (body, json) => {
    expect(splitDsml(DSML_CALL_OPENER + body, TRUNCATED)).toEqual(
      buildResult({ calls: [["f", json]], finish: "length" }),
    );
  });

  test.each(["", "∎"])("a stop with %j completes a call that lacks only closers", (end) => {
    const expected = buildResult({ calls: [["f", '{"k": "v"}']] });
    expect(splitDsml(`${DSML_CALL_OPENER}${buildParameter("k", "v")}${end}`)).toEqual(expected);
    expect(splitDsml(`${DSML_CALL_OPENER}${buildParameter("k", "v")}\n</§inv${end}`)).toEqual(expected);
    expect(splitDsml(`${DSML_CALL_OPENER}{"k": "v"}\n${end}`)).toEqual(expected);
    expect(splitXtml(`${XTML_CALL_OPENER}${buildArgument("k", "v")}${end}`)).toEqual(expected);
  });

  test.each(["", "∎"])("a stop with %j inside an argument leaves the call incomplete", (end) => {
    expect(splitDsml(`${DSML_CALL_OPENER}<§parameter name="k" string="true">v${end}`).calls).toEqual([
      ["f", '{"k": "v'],
    ]);
    expect(splitDsml(`${DSML_CALL_OPENER}${buildParameter("k", "v")}\n<§parameter na${end}`).calls).toEqual([
      ["f", '{"k": "v"'],
    ]);
    expect(splitXtml(`${XTML_CALL_OPENER}«argument key="k" type="number"»1${end}`).calls).toEqual([["f", '{"k": 1']]);
    expect(splitXtml(`${XTML_CALL_OPENER}«json»${end}`).calls).toEqual([["f", ""]]);
  });
});
