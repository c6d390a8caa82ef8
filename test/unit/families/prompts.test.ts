import { describe, expect, test } from "vitest";
import type { Message, Part } from "../../../src/core/conversation.ts";
import { FAMILIES, getFamily } from "../../../src/families/registry.ts";
import {
  buildAssistantMessage,
  buildRequest,
  buildSystemMessage,
  buildTextParts,
  buildToolCall,
  buildToolResult,
  buildUserMessage,
  renderPromptText,
} from "../../support/families/requests.ts";

const expectSuffix = (prompt: string, expected: string) => expect(prompt.slice(-expected.length)).toBe(expected);
const twoCalls = [buildUserMessage("Go"), buildAssistantMessage("", [buildToolCall("a"), buildToolCall("b")])];

describe.each([...FAMILIES].filter(([, { template }]) => !template))(
  "%s",
  (name, { renderPrompt, renderAssistantOutput }) => {
    test.each([
      [true, "Hm", "", "reasoning", true],
      [true, "", "", "reasoning", false],
      [true, "Hm", "Well", "content", true],
      [true, "", "Well", "content", true],
      [false, "Hm", "Well", "content", true],
      [false, "Hm", "", "content", false],
    ])("thinking %s with the prefill %j, %j starts in %s", (thinking, reasoning, content, channel, midText) => {
      const { segments, start } = renderPrompt(buildRequest({ thinking, prefill: { reasoning, content } }));
      const output = renderAssistantOutput({ reasoning, content: "Well", calls: [] }, thinking);
      const prefillText = content ? output.slice(0, output.indexOf("Well") + 4) : thinking ? reasoning : "";
      expect(segments).toEqual([renderPromptText(name, { thinking }) + prefillText]);
      expect(start).toEqual({ channel, midText });
    });

    test.each([
      ["an assistant message", [buildUserMessage("Go"), buildAssistantMessage("Done")]],
      ["an unknown result", [...twoCalls, buildToolResult("a"), buildToolResult("z")]],
    ])("an assistant turn is opened after %s", (_, messages) => {
      expect(renderPromptText(name, { messages, thinking: true })).toMatch(/(<think>|<\|open\|>think<\|sep\|>)$/);
    });
  },
);

test.each([
  ["deepseek-v4.1", "<｜deepseek_image｜>\n\nWhich?"],
  ["kimi-k3", "<|media_pad|>Which?"],
])("%s lists images in the order of their placeholders", (name, expected) => {
  const buildImage = (url: string): Part => ({ type: "image", url });
  const buildImageResult = (callId: string): Message => ({ role: "tool", callId, parts: [buildImage(callId)] });
  const messages: Message[] = [
    { role: "user", parts: [buildImage("u"), ...buildTextParts("Which?")] },
    ...twoCalls,
    buildImageResult("b"),
    buildImageResult("a"),
  ];
  const { segments, images } = getFamily(name).renderPrompt(buildRequest({ messages }));
  expect(images).toEqual(["u", "a", "b"]);
  expect(segments).toEqual([expect.stringContaining(expected)]);
});

test.each([
  ["deepseek-v3.2", "A<｜User｜>1<｜Assistant｜></think>B<｜User｜>2<｜Assistant｜></think>"],
  ["deepseek-v4", "A\n\nB<｜User｜>1\n\n2<｜Assistant｜></think>"],
  ["deepseek-v4.1", "<｜System｜>A<｜User｜>1<｜System｜><｜System｜>B<｜User｜>2<｜Assistant｜></think>"],
])("%s renders later system messages, one of them empty", (name, expected) => {
  const messages = [
    buildSystemMessage("A"),
    buildUserMessage("1"),
    buildSystemMessage(""),
    buildSystemMessage("B"),
    buildUserMessage("2"),
  ];
  expect(renderPromptText(name, { messages })).toBe(`<｜begin▁of▁sentence｜>${expected}`);
});

test("V4 drops a system message whose one part is empty", () => {
  const empty: Message = { role: "system", parts: [{ type: "text", text: "" }] };
  expect(
    renderPromptText("deepseek-v4", { messages: [empty, buildSystemMessage("A"), buildUserMessage("1"), empty] }),
  ).toContain("｜>A<｜User｜>1");
});

test.each([
  ["\u0085\n", true],
  [" \u001c\u001f", true],
  ["\ufeff", false],
])("K3 treats %j as blank exactly if Python does: %s", (blank, isBlank) => {
  const messages = [
    buildUserMessage("Go"),
    buildAssistantMessage("", [buildToolCall("a", blank)], blank),
    buildToolResult("a"),
  ];
  const prompt = renderPromptText("kimi-k3", { messages, thinking: true });
  expect(prompt).toContain(`<|open|>think<|sep|>${isBlank ? "" : blank}<|close|>think`);
  expect(prompt.includes('index="1"<|sep|><|close|>call')).toBe(isBlank);
});

test("V4.1 marks an opening system message even if it is empty", () => {
  expect(renderPromptText("deepseek-v4.1", { messages: [buildSystemMessage(""), buildUserMessage("1")] })).toContain(
    "<｜System｜><｜User｜>1",
  );
});

describe.each([
  [
    "a system message",
    [buildUserMessage("Go"), buildSystemMessage("Be brief")],
    "<｜Assistant｜><think>Be brief",
    "reasoning",
  ],
  [
    "an answer and a system message",
    [buildUserMessage("Go"), buildAssistantMessage("Done"), buildSystemMessage("More")],
    "sentence｜>More",
    "content",
  ],
  ["one result of two", [...twoCalls, buildToolResult("a")], "<function_results>\n<result>a</result>", "content"],
])("after %s", (_, messages, tail, channel) => {
  test("V3.2 opens no assistant turn, like its encoder", () => {
    const { segments, start } = getFamily("deepseek-v3.2").renderPrompt(buildRequest({ messages, thinking: true }));
    expectSuffix(segments.join(""), tail);
    expect(start.channel).toBe(channel);
  });

  test.each(["deepseek-v4", "deepseek-v4.1", "kimi-k3"])("%s opens an assistant turn", (name) => {
    expect(renderPromptText(name, { messages, thinking: true })).toMatch(/(<think>|<\|open\|>think<\|sep\|>)$/);
  });
});

test("V3.2 leaves a past block open when a result is missing", () => {
  const prompt = renderPromptText("deepseek-v3.2", {
    messages: [...twoCalls, buildToolResult("b"), buildUserMessage("Stop")],
  });
  expectSuffix(prompt, "<function_results>\n<result>b</result><｜User｜>Stop<｜Assistant｜></think>");
});

test("V4 sorts results around a user message, which keeps its position", () => {
  const prompt = renderPromptText("deepseek-v4", {
    messages: [...twoCalls, buildToolResult("b"), buildUserMessage("Hurry"), buildToolResult("a")],
  });
  expectSuffix(prompt, "<tool_result>a</tool_result>\n\nHurry\n\n<tool_result>b</tool_result><｜Assistant｜></think>");
});

test("K3 keeps the order of results when one matches no call, and names them by position", () => {
  const prompt = renderPromptText("kimi-k3", { messages: [...twoCalls, buildToolResult("b"), buildToolResult("z")] });
  expect(prompt).toMatch(/tool="tool_a" index="1"<\|sep\|>b<.*tool="tool_b" index="2"<\|sep\|>z</);
});

test("K3 rejects a result that it cannot name", () => {
  expect(() => renderPromptText("kimi-k3", { messages: [buildUserMessage("Go"), buildToolResult("z")] })).toThrow(
    '"z" matches no tool call id',
  );
});

test.each([
  ["deepseek-v4", "[1]", 'name="arguments" string="true">[1]<'],
  ["deepseek-v4.1", '"{\\"n\\": 1}"', 'name="n" string="false">1<'],
  ["kimi-k3", "[1]", 'json type="object"<|sep|>[1]<'],
  ["kimi-k3", " ", 'index="1"<|sep|><|close|>call'],
])("%s renders the arguments %j, which are not an object", (name, args, expected) => {
  expect(
    renderPromptText(name, {
      messages: [buildUserMessage("Go"), buildAssistantMessage("", [buildToolCall("a", args)])],
    }),
  ).toContain(expected);
});
