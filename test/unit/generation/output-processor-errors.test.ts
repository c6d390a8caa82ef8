import { expect, test } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { OutputProcessor } from "../../../src/gateway/generation/output-processor.ts";
import type { PreparedRequest } from "../../../src/gateway/request/prepare-request.ts";
import type { Frame } from "../../../src/sglang/transport.ts";

function createFrameProcessor(start: object, isSplitUpstream = false) {
  const split = { start, tools: [{ name: "ping" }], blockedToolNames: new Set(), maxCalls: 9, stop: [] };
  const request = {
    dialect: FAMILIES.get("deepseek-v4")?.dialect,
    split,
    thinkingBudget: {},
  } as unknown as PreparedRequest;
  const processor = new OutputProcessor(request, isSplitUpstream, () => {});
  return (frame: Partial<Frame>) => {
    processor.processFrame({ text: "", promptTokens: 1, cachedTokens: 0, completionTokens: 1, ...frame } as Frame);
    return processor;
  };
}
const LOOP = "Wait, let me check that again. ".repeat(100);

test("the stop cause is loop only while reasoning loops, and the output error remains", () => {
  const processFrame = createFrameProcessor({ channel: "reasoning", midText: false });
  const states = ["Hm. ", LOOP, "</think>", LOOP].map((text) => processFrame({ text }).reasoningStopCause === "loop");
  expect(states).toEqual([false, true, false, false]);
  expect(processFrame({ finish: "stop" }).findOutputErrors()).toEqual(["loop"]);
});

test("an empty answer after a prefill is not an output error", () => {
  expect(createFrameProcessor({ channel: "content", midText: true })({ finish: "stop" }).findOutputErrors()).toEqual(
    [],
  );
});

test("truncation by the gateway is not an output error", () => {
  const processor = createFrameProcessor({ channel: "reasoning", midText: false })({ text: "Hm" });
  processor.truncate();
  expect(processor.findOutputErrors()).toEqual([]);
});

test.each([
  ["", "", []],
  ["", "{oops}", ["invalid-json"]],
  ["", "[]", ["invalid-arguments"]],
  ["Hi</think>", "{}", ["stray-markup"]],
])("finds the output errors in upstream-parsed text %j and call arguments %j", (text, json, expectedErrors) => {
  const parsed: Frame["parsed"] = [
    { type: "call", name: "ping" },
    { type: "arguments", text: json },
  ];
  expect(
    createFrameProcessor(
      { channel: "content", midText: false },
      true,
    )({ text, parsed, finish: "stop" }).findOutputErrors(),
  ).toEqual(expectedErrors);
});
