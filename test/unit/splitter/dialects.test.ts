import { describe, expect, test } from "vitest";
import { deepseekV31Dialect } from "../../../src/families/deepseek-v31/dialect.ts";
import { glmDialect } from "../../../src/families/glm/dialect.ts";
import { harmonyDialect } from "../../../src/families/gpt-oss/dialect.ts";
import { kimiK2Dialect } from "../../../src/families/kimi-k2/dialect.ts";
import { minimaxDialect } from "../../../src/families/minimax-m2/dialect.ts";
import { qwen3Dialect } from "../../../src/families/qwen3/dialect.ts";
import { qwen3CoderDialect } from "../../../src/families/qwen3-coder/dialect.ts";
import { getPartialResult, type SplitterSetup, splitOutput } from "../../support/splitter/split.ts";
import { buildResult, ONE_CALL, THINKING, TRUNCATED } from "./shorthand.ts";

const TRUNCATED_CALL = buildResult({ calls: [["f", ""]], finish: "length" });

describe.each([
  ["Qwen3", qwen3Dialect, "<tool_call>", '\n{"name": "f"}\n'],
  ["Qwen3-Coder", qwen3CoderDialect, "<tool_call>", "\n<function=f>\n</function>\n"],
  ["GLM", glmDialect, "<tool_call>", "f"],
  ["MiniMax", minimaxDialect, "<minimax:tool_call>", '\n<invoke name="f">\n</invoke>\n'],
])("%s's opener", (_, dialect, open, body) => {
  const close = open.replace("<", "</");
  const call = open + body + close;

  test.each([" tags.", "\n\nis a tag", "` or {", '"', "标签", "{x} ", ` and then ${close}\n`, `${" ".repeat(1030)}x`])(
    "is text before %j",
    (prose) => {
      const text = `a\n${open}${prose}`;
      expect(splitOutput(dialect, text)).toEqual(buildResult({ content: text }));
      expect(splitOutput(dialect, `${text}.</think>${call}`, THINKING)).toEqual(
        buildResult({ reasoning: `${text}.`, calls: ONE_CALL }),
      );
    },
  );

  test("is text when quoted with its closer, as the prompt names it", () => {
    const text = `Calls go within ${open}${close} XML tags.`;
    const expected = buildResult({ reasoning: text, content: text, calls: ONE_CALL });
    expect(splitOutput(dialect, `${text}</think>${text}\n${call}`, THINKING)).toEqual(expected);
  });

  test("is emitted as text as soon as prose follows", () => {
    expect(getPartialResult(dialect, `${open} is a`)).toMatchObject({
      content: `${open} is a`,
      hasBufferedText: false,
    });
  });

  test("is dropped, with its framing, when nothing follows", () => {
    expect(splitOutput(dialect, `a\n${open}\n`, TRUNCATED).content).toBe("a");
    expect(splitOutput(dialect, `a${open}${close}</think>c`, THINKING)).toEqual(
      buildResult({ reasoning: "a", content: "c" }),
    );
    expect(splitOutput(dialect, `a\n${open}${close}\n`).content).toBe("a");
    expect(splitOutput(dialect, `${open}${close}\n${call}`)).toEqual(buildResult({ calls: ONE_CALL }));
    expect(splitOutput(dialect, `${open}\n${call}`)).toEqual(buildResult({ calls: ONE_CALL }));
  });

  test("ends reasoning permanently, even in a code fence", () => {
    const expected = buildResult({ reasoning: "```", content: "```b", calls: ONE_CALL });
    expect(splitOutput(dialect, `\`\`\`\n${call}\n\`\`\`</think>b`, THINKING)).toEqual(expected);
  });

  test("keeps text between and after calls as content, and drops an unmatched closer", () => {
    const expected = buildResult({ content: "a\nb\n\nc", calls: [...ONE_CALL, ...ONE_CALL] });
    expect(splitOutput(dialect, `a\n${call}\nb\n${call}\n${close}\n\nc`)).toEqual(expected);
  });

  test("needs no closer", () => {
    expect(splitOutput(dialect, open + body + open + body)).toEqual(buildResult({ calls: [...ONE_CALL, ...ONE_CALL] }));
  });
});

describe("Qwen3's JSON tool call", () => {
  const getCalls = (json: string) => splitOutput(qwen3Dialect, `<tool_call>\n${json}\n</tool_call>`).calls;

  test.each([
    ['{ "arguments" : {"a":1.0} ,\n "name" : "\\u0066" }', '{"a":1.0}'],
    ['{"id": [1, {"name": "g"}], "name": "f", "n": 1, "parameters": {"a": "}"}}', '{"a": "}"}'],
    ['{"name": "f", "arguments": {"a": [1, 2}}', '{"a": [1, 2}'],
    ['{"name": "f" "arguments": {a: 1,}}}"', "{a: 1,}"],
    ['{"name": "f", "arguments": "{\\"a\\": 1} "}', '"{\\"a\\": 1} "'],
    ['{"name": "f", "arguments": {"a": 1}, "name": "g", "arguments": {}}', '{"a": 1}'],
    ['{"name": "f", "arguments": {"a": 1}', '{"a": 1}'],
    ['{"name": "f", "arguments": }', "{}"],
  ])("%s gives %s", (json, expected) => expect(getCalls(json)).toEqual([["f", expected]]));

  test.each(["{}", '{"arguments": {"name": "g"}}', '{"name": null}'])("%s is dropped, and the next is kept", (json) => {
    expect(getCalls(`${json}\n{"name": "f"}`)).toEqual(ONE_CALL);
  });

  test("is emitted as soon as its name is complete", () => {
    expect(splitOutput(qwen3Dialect, '<tool_call>{"name": "f"', TRUNCATED)).toEqual(TRUNCATED_CALL);
    expect(splitOutput(qwen3Dialect, '<tool_call>{"arguments": {}, "name": "f', TRUNCATED).calls).toEqual([]);
  });

  test("is incomplete if the model stops where the arguments should begin", () => {
    expect(splitOutput(qwen3Dialect, '<tool_call>{"name": "f", "arguments": ').calls).toEqual([["f", ""]]);
  });
});

describe("Qwen3-Coder", () => {
  const splitCoder = (text: string, setup?: SplitterSetup) => splitOutput(qwen3CoderDialect, text, setup);

  test.each([
    ["\n</parameter>", ""],
    ["\n\n</parameter>", ""],
    ["", ""],
    ["a</parameter>", "a"],
    ["\n\n\n</parameter>", "\n"],
    ["\na </function> <parameter=b>\n</tool_call>\n</parameter>", "a </function> <parameter=b>\n</tool_call>"],
  ])("reads the value %j as %j", (rawValue, value) => {
    expect(splitCoder(`<function=f>\n<parameter=k>${rawValue}\n</function>`).calls).toEqual([
      ["f", `{"k": ${JSON.stringify(value)}}`],
    ]);
  });

  test.each([
    "<function=g>\n<parameter=k>\n1\n</parameter>\n</function>",
    "<function=g",
    "<function=\n",
    "<parameter=k>",
  ])("leaves the bare %j as text", (text) =>
    expect(splitCoder(`a\n${text}`)).toEqual(buildResult({ content: `a\n${text}` })),
  );

  test("drops a bare call that is truncated inside a declared name", () => {
    expect(splitCoder("a\n<function=fi", { ...TRUNCATED, tools: [{ name: "find" }] }).content).toBe("a");
  });

  test.each(["<tool_calls>\n<function=f>\n</function>\n</tool_calls>", "<tool_call>\n<function=f\n</tool_call>"])(
    "finds the call in %j",
    (text) => expect(splitCoder(text)).toEqual(buildResult({ calls: ONE_CALL })),
  );
});

describe("GLM", () => {
  const splitGlm = (text: string, setup?: SplitterSetup) => splitOutput(glmDialect, text, setup);

  test("treats a name as complete once anything follows it", () => {
    expect(splitGlm("<tool_call>f", TRUNCATED).calls).toEqual([]);
    for (const tail of ["\n", "<arg_k", "<arg_key>k"])
      expect(splitGlm(`<tool_call>f${tail}`, TRUNCATED)).toEqual(TRUNCATED_CALL);
  });

  test("drops a key that has no value", () => {
    expect(splitGlm("<tool_call>f<arg_key>k</arg_key></tool_call>a")).toEqual(
      buildResult({ content: "a", calls: ONE_CALL }),
    );
  });

  test("completes a call that lacks only its closer", () => {
    expect(splitGlm("<tool_call>f<arg_key>k</arg_key><arg_value>None</arg_value><|user|>").calls).toEqual([
      ["f", '{"k": null}'],
    ]);
  });
});

describe("MiniMax", () => {
  test.each(['"f"/>', "'f'></invoke>", "f></invoke>", '"f" id="1">', '"f"\n</invoke>'])(
    "reads <invoke name=%s",
    (rest) => {
      expect(splitOutput(minimaxDialect, `<invoke name=${rest}`)).toEqual(buildResult({ calls: ONE_CALL }));
    },
  );

  test("keeps a key with a bracket, and a value's newlines", () => {
    const text = '<invoke name="f"><parameter name="a>b">\nv\n</invoke>\n</parameter>';
    expect(splitOutput(minimaxDialect, text).calls).toEqual([["f", '{"a>b": "\\nv\\n</invoke>\\n"}']]);
  });

  test.each(["<invoker>", "<invoke name=...>", '<parameter name="k">v</parameter>', "<tool_call>"])(
    "leaves %s as text",
    (text) => {
      expect(splitOutput(minimaxDialect, text)).toEqual(buildResult({ content: text }));
    },
  );
});

describe("Kimi K2 and DeepSeek V3.1", () => {
  const splitKimi = (header: string, setup?: SplitterSetup) =>
    splitOutput(kimiK2Dialect, `<|tool_call_begin|>${header}`, setup);

  test.each(["functions.f", "f:10", "functions.f:0 x", "functions.f<|im_end|>"])("the id %j names f", (id) => {
    expect(splitKimi(`${id}<|tool_call_argument_begin|>{}<|tool_call_end|>`).calls).toEqual(ONE_CALL);
  });

  test("a name is complete at its number, and arguments need no separator", () => {
    expect(splitKimi("functions.f:0", TRUNCATED)).toEqual(TRUNCATED_CALL);
    expect(splitKimi('functions.f:0{"a": 1}').calls).toEqual([["f", '{"a": 1}']]);
  });

  test("invalid arguments pass through, without a partial closer", () => {
    expect(splitKimi("f:0<|tool_call_argument_begin|>a=1<|tool_call_e", TRUNCATED).calls).toEqual([["f", "a=1"]]);
  });

  test("text in a misspelled wrapper is dropped, and text after it is kept", () => {
    const text =
      "<｜tool_calls_begin｜>x<｜tool▁call▁begin｜>f<｜tool▁sep｜>{}<｜tool▁call▁end｜>x<｜tool▁calls▁end｜>\na";
    expect(splitOutput(deepseekV31Dialect, text)).toEqual(buildResult({ content: "a", calls: ONE_CALL }));
  });
});

describe("Harmony", () => {
  /** `«x»` is the token `<|x|>`. */
  const splitHarmony = (text: string, setup?: SplitterSetup) =>
    splitOutput(harmonyDialect, text.replace(/«(\w+)»/g, "<|$1|>"), setup);
  const NEXT_MESSAGE = "«start»assistant«channel»";

  test("keeps every newline in a message, and none between two", () => {
    const text = `«channel»analysis«message»\na\n«end»\n${NEXT_MESSAGE}final«message»\n</think> to=b\n«return»`;
    expect(splitHarmony(text)).toEqual(buildResult({ reasoning: "\na\n", content: "\n</think> to=b\n" }));
  });

  test("treats the analysis channel as reasoning at any position", () => {
    const text = `«channel»commentary«message» «end»${NEXT_MESSAGE}analysis«message»a«end»${NEXT_MESSAGE}final to=f«message»«call»${NEXT_MESSAGE}analysis«message»b`;
    expect(splitHarmony(text)).toEqual(buildResult({ reasoning: "ab", content: " ", calls: ONE_CALL }));
  });

  test.each([
    "«start»assistant to=functions.f«channel»analysis«message»{}«end»",
    "«channel»commentary to=functions.f«constrain»json«message»",
    "«channel»commentary to=functions.f«call»",
    " to=f«message»{}«return»",
  ])("finds the call in %s", (text) => expect(splitHarmony(text)).toEqual(buildResult({ calls: ONE_CALL })));

  test("passes a built-in tool's name and body as written", () => {
    expect(splitHarmony("«channel»analysis to=browser.open code«message»go(1)«call»").calls).toEqual([
      ["browser.open", "go(1)"],
    ]);
  });

  test("treats a recipient as text once the output has begun", () => {
    expect(splitHarmony("a to=f").content).toBe("a to=f");
    expect(splitHarmony(" to=f", { start: { channel: "content", midText: true } }).content).toBe(" to=f");
  });
});

test.each([
  ["Qwen3", qwen3Dialect, "<|endoftext|>"],
  ["Qwen3-Coder", qwen3CoderDialect, "<|endoftext|>"],
  ["GLM", glmDialect, "<|endoftext|>"],
  ["Kimi K2", kimiK2Dialect, "[EOS]"],
])("%s drops its tokenizer's end token only when it comes last", (_, dialect, token) => {
  expect(splitOutput(dialect, `the ${token} token${token}`)).toEqual(buildResult({ content: `the ${token} token` }));
});
