import { describe, expect, test } from "vitest";
import { dsmlDialect } from "../../../src/families/deepseek/dialect.ts";
import { xtmlDialect } from "../../../src/families/kimi-k3/dialect.ts";
import { collectEvents, getPartialResult } from "../../support/splitter/split.ts";
import {
  buildCall,
  buildInvoke,
  buildParameter,
  buildResult,
  expandDsml,
  ONE_CALL,
  splitDsml,
  splitXtml,
  THINKING,
  TRUNCATED,
  wrapCalls,
  wrapInvokes,
} from "./shorthand.ts";

describe("reasoning", () => {
  test("a leading think opener is dropped and a later one is text", () => {
    expect(splitDsml("\n<think>\na<think>b</think><think>", THINKING)).toEqual(
      buildResult({ reasoning: "a<think>b", content: "<think>" }),
    );
    expect(splitDsml("<think><think>", THINKING).reasoning).toBe("<think>");
    expect(splitXtml("«think»a«/think»b«think»c", THINKING)).toEqual(buildResult({ reasoning: "a", content: "bc" }));
  });

  test("a leading think opener starts reasoning that the prompt did not", () => {
    expect(splitDsml("<think>a</think>b")).toEqual(buildResult({ reasoning: "a", content: "b" }));
  });

  test("after a prefill nothing is leading", () => {
    expect(splitDsml("\n<think>", { start: { channel: "content", midText: true } }).content).toBe("\n<think>");
    expect(splitDsml("\na</think>\nb", { start: { channel: "reasoning", midText: true } })).toEqual(
      buildResult({ reasoning: "\na", content: "b" }),
    );
  });

  test("reasoning ends permanently at a call", () => {
    const expected = buildResult({ reasoning: "a", content: "bc", calls: ONE_CALL });
    expect(splitDsml(`a\n${buildInvoke()}\nb</think>c`, THINKING)).toEqual(expected);
    expect(splitXtml(`a${buildCall()}b«/think»c`, THINKING)).toEqual(expected);
  });

  test.each(["«response»", "«/response»", "«tools»«/tools»", "«/tools»", '«message role="assistant"»', "«/message»"])(
    "reasoning ends at %s",
    (tag) => expect(splitXtml(`a${tag}b`, THINKING)).toEqual(buildResult({ reasoning: "a", content: "b" })),
  );

  test("a wrapper tag mentioned in reasoning does not consume the answer", () => {
    const expected = buildResult({ reasoning: "a ", content: "c" });
    expect(splitDsml("a <§tool_calls> b</think>\n\nc", THINKING)).toEqual(expected);
    expect(splitXtml("a «tools» b«/think»c", THINKING)).toEqual(expected);
  });

  test("reasoning continues past stray markup, and stays reasoning if it is never closed", () => {
    expect(splitDsml("a</§invoke>b</§calls>c\n∎", THINKING)).toEqual(buildResult({ reasoning: "abc\n" }));
    expect(splitXtml("a«/call»b«odd»c∎", THINKING)).toEqual(buildResult({ reasoning: "abc" }));
  });
});

describe("whitespace", () => {
  test("newlines frame the start of a channel, the think closer and calls", () => {
    expect(splitDsml(`\n\na\n\nb\n\n</think>\n\nc\n\n${buildInvoke()}`, THINKING)).toEqual(
      buildResult({ reasoning: "a\n\nb", content: "c", calls: ONE_CALL }),
    );
    expect(splitDsml("\n\n").content).toBe("");
  });

  test("other whitespace is kept, even at the very end", () => {
    expect(splitDsml(" \na \r\n</think> \nb \n\n∎", THINKING)).toEqual(
      buildResult({ reasoning: " \na \r", content: " \nb \n\n" }),
    );
    expect(splitDsml(" \n").content).toBe(" \n");
    expect(splitDsml(`a \n${buildInvoke()}`).content).toBe("a ");
  });

  test("K3 has no framing newlines", () => {
    expect(splitXtml(`\na\n«/think»«response»\nb\n«/response»${wrapCalls(buildCall())}`, THINKING)).toEqual(
      buildResult({ reasoning: "\na\n", content: "\nb\n", calls: ONE_CALL }),
    );
  });

  test("text after or between calls keeps its leading newlines, unless content is still empty", () => {
    expect(splitDsml(`${buildInvoke()}\n\na\n${buildInvoke()}\n\nb\n`).content).toBe("a\n\nb\n");
    expect(splitDsml(` ${buildInvoke()}\n\na`).content).toBe("a");
    expect(splitXtml(`a${wrapCalls(buildCall())}\nb`).content).toBe("a\nb");
  });

  test("whitespace alone is dropped next to a call", () => {
    expect(splitDsml(` \n\t${buildInvoke()} \n ${buildInvoke()}\n \n∎`).content).toBe("");
    expect(splitXtml(` «/response»${wrapCalls(buildCall())}\n«/message»`).content).toBe("");
    expect(splitXtml(`a«/response»\n${wrapCalls(buildCall())}`).content).toBe("a");
  });
});

describe("what is dropped", () => {
  test("text inside a wrapper but outside its calls and values", () => {
    const expected = buildResult({ content: "ab", calls: ONE_CALL });
    expect(splitDsml(`a${wrapInvokes(`x${buildInvoke("y {z}")}x`)}b`)).toEqual(expected);
    expect(splitXtml(`a${wrapCalls(`x${buildCall("y")}x`)}b`)).toEqual(expected);
  });

  test.each([
    "∎",
    "</think>",
    "\n</§invoke>",
    "</§ calls>",
    "</§parameter>",
    "<§odd>",
    "<§ tool calls>",
    '<§invok name="f">',
    '<§parameter name="k">',
  ])("DeepSeek's %j", (stray) => expect(splitDsml(`a${stray}b`)).toEqual(buildResult({ content: "ab" })));

  test.each(["∎", "»", "«/think»", "«/call»", "«odd»", '«argument key="k"»', "«json»"])("K3's %j", (stray) =>
    expect(splitXtml(`a${stray}b`)).toEqual(buildResult({ content: "ab" })),
  );

  test.each(["` opens a tag.", " opens a tag if a > b.\nNext", "是标记", `, ${"and so on ".repeat(110)}`])(
    "only the marker, where prose continues with %j",
    (rest) => {
      expect(splitDsml(`a\n<§${rest}∎`)).toEqual(buildResult({ content: `a\n${rest}` }));
      expect(splitDsml(`a</§${rest}`, { ...THINKING, ...TRUNCATED }).reasoning).toBe(`a${rest}`);
      expect(splitDsml(`<§${rest}</think>${buildInvoke()}`, THINKING)).toEqual(
        buildResult({ reasoning: rest, calls: ONE_CALL }),
      );
    },
  );

  test("[EOS] only when it comes last", () => {
    expect(splitXtml("the [EOS] token[EOS]").content).toBe("the [EOS] token");
    expect(splitXtml("a«/response»«/message»∎[EOS]").content).toBe("a");
  });

  test("never another family's markers", () => {
    const text = expandDsml(`</think>${buildInvoke()}∎`);
    expect(splitXtml(text).content).toBe(text);
    const other = '<|close|>think<|sep|><|im_end|><tool_call><parameter name="k">[EOS]';
    expect(splitDsml(other).content).toBe(other);
  });

  test("a K3 tag without its separator runs to the next special token", () => {
    expect(splitXtml("a«/think«response»b«/response«/message∎", THINKING)).toEqual(
      buildResult({ reasoning: "a", content: "b" }),
    );
  });

  test("the spaces that a detokenizer puts around K3's control tokens", () => {
    const text = `a«/think»«response» b«/response»${wrapCalls(buildCall('«argument key="k" type="string"»v «/argument»'))}«/message»∎`;
    const spaced = text.replace(/«\/?|»|∎/g, " $& ").replace(/» {2}(?=[«∎])/g, "» ");
    const expected = buildResult({ reasoning: "a", content: " b", calls: [["f", '{"k": "v "}']] });
    expect(splitXtml(spaced.trimEnd(), THINKING)).toEqual(expected);
    expect(
      splitXtml(
        text
          .replace(/(«\/?)([^»]*)/g, "$1 $2 ")
          .replace("v «", "v  «")
          .replace("» b", "»  b"),
        THINKING,
      ),
    ).toEqual(expected);
  });

  test.each(["<§", "<§tool_ca", '<§invoke name="f', "</§inv"])("an unfinished %s, with its framing", (tail) => {
    expect(splitDsml(`a\n\n${tail}`)).toEqual(buildResult({ content: "a" }));
    expect(splitDsml(`a\n\n${tail}`, { ...THINKING, ...TRUNCATED })).toEqual(
      buildResult({ reasoning: "a", finish: "length" }),
    );
  });

  test("never a prefix that could also be ordinary text", () => {
    for (const text of ["a\n<", "a\n</thi", "a\n\n<｜DSML", "a<｜end"])
      expect(splitDsml(text, TRUNCATED).content).toBe(text);
    for (const text of ["a <", "a <|clo", "a[EOS", "a "]) expect(splitXtml(text, TRUNCATED).content).toBe(text);
  });
});

describe("stop strings", () => {
  test("match content only, and drop the match and all after it", () => {
    expect(
      splitDsml(`END</think>${buildInvoke(buildParameter("k", "END"))}aENDb${buildInvoke()}`, {
        ...THINKING,
        stop: ["END"],
      }),
    ).toEqual(buildResult({ reasoning: "END", content: "a", calls: [["f", '{"k": "END"}']] }));
  });

  test("never match markup or framing", () => {
    expect(splitDsml(`\na\n\n${buildInvoke()}`, { stop: ["\n", "<"] })).toEqual(
      buildResult({ content: "a", calls: ONE_CALL }),
    );
  });

  test("end the response immediately, and report which one matched", () => {
    expect(getPartialResult(dsmlDialect, "a STOP", { stop: ["x", "STOP"] })).toMatchObject({
      content: "a ",
      done: true,
    });
    expect(collectEvents(dsmlDialect, ["STOP", "more"], { stop: ["x", "STOP"], ...TRUNCATED })).toEqual([
      { type: "finish", reason: "stop", stopString: "STOP" },
    ]);
  });

  test("of those that overlap, the one that starts first wins", () => {
    const stop = ["bc", "abcd"];
    expect(splitDsml("xabcd", { stop }).content).toBe("x");
    expect(splitDsml("xabce", { stop }).content).toBe("xa");
    expect(splitDsml("xabc", { stop }).content).toBe("xa");
  });

  test("a buffered prefix is emitted if no match follows", () => {
    expect(splitDsml("STAIRS ST", { stop: ["STOP"] }).content).toBe("STAIRS ST");
    expect(collectEvents(dsmlDialect, [expandDsml(`ST${buildInvoke()}`)], { stop: ["STOP"] })[0]).toEqual({
      type: "content",
      text: "ST",
    });
  });

  test("an empty one, or half of a character, matches nothing", () => {
    expect(splitDsml("a😀", { stop: ["", "\ude00"] }).content).toBe("a😀");
  });
});

describe("buffering", () => {
  test.each([
    ["a < b", "a < b"],
    ["a ", "a "],
    ["a\n", "a"],
    ["a\n\n<｜DS", "a"],
    ["a</th", "a"],
    ["a</thx", "a</thx"],
    ["a ST", "a "],
    ["a\ud83d", "a"],
    ["a<｜DSML｜inv", "a"],
  ])("after %j, %j is emitted", (text, content) => {
    expect(getPartialResult(dsmlDialect, text, { stop: ["STOP"] })).toMatchObject({
      content,
      hasBufferedText: content !== text,
    });
  });

  test("the splitter reports whether the model is still reasoning", () => {
    expect(getPartialResult(xtmlDialect, "a<|close|>think", THINKING).isReasoning).toBe(true);
    expect(getPartialResult(xtmlDialect, "a<|close|>think<|sep|>", THINKING).isReasoning).toBe(false);
  });
});
