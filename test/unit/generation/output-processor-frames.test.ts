import { expect, test } from "vitest";
import type { Event } from "../../../src/core/events.ts";
import { harmonyDialect } from "../../../src/families/gpt-oss/dialect.ts";
import { OutputProcessor } from "../../../src/gateway/generation/output-processor.ts";
import type { PreparedRequest } from "../../../src/gateway/request/prepare-request.ts";
import type { Frame } from "../../../src/sglang/transport.ts";
import { thinkDialect } from "../../../src/splitter/dialect-builders/think-tags.ts";

/** Passes `frames` to an `OutputProcessor`. Each frame counts as ten completion tokens. */
function processFrames(
  dialect: object,
  channel: string,
  isSplitUpstream: boolean,
  frames: Partial<Frame>[],
  constrainedJson?: object,
) {
  const split = {
    start: { channel, midText: false },
    tools: [],
    blockedToolNames: new Set(),
    maxCalls: 0,
    stop: [],
    constrainedJson,
  };
  const events: Event[] = [];
  const processor = new OutputProcessor({ dialect, split } as unknown as PreparedRequest, isSplitUpstream, (event) =>
    events.push(event),
  );
  for (const [index, frame] of frames.entries()) {
    const finish = index === frames.length - 1 ? "stop" : undefined;
    processor.processFrame({
      text: "",
      promptTokens: 1,
      cachedTokens: 0,
      completionTokens: 10 * (index + 1),
      finish,
      ...frame,
    });
  }
  const content = events.map((event) => (event.type === "content" ? event.text : "")).join("");
  return { content, reasoningTokens: processor.usage.reasoningTokens };
}

const REASONING: Partial<Frame> = { parsed: [{ type: "reasoning", text: "Thinking." }] };
const ANSWER = '{"tag":"a</think>b"}';

test.each<[string, string, Partial<Frame>[]]>([
  ["without thinking", "content", []],
  ["after parsed reasoning", "reasoning", [REASONING]],
  ["after unparsed reasoning", "reasoning", [{ text: "Hm {</think>" }]],
  ["when the model skips reasoning", "reasoning", []],
])("on the chat transport, a marker in a JSON answer is data %s", (_, channel, precedingFrames) => {
  for (const texts of [[ANSWER], [...ANSWER]]) {
    const frames = [...precedingFrames, ...texts.map((text) => ({ text }))];
    expect(processFrames(thinkDialect, channel, true, frames, { values: true, answer: true }).content).toBe(ANSWER);
  }
});

const ANALYSIS = `<|channel|>analysis<|message|>${"x".repeat(300)}`;
const FINAL = "<|start|>assistant<|channel|>final<|message|>Yes.";

test.each<[string, boolean, Partial<Frame>[], number]>([
  ["within one frame", false, [{ text: `${ANALYSIS}<|end|>${FINAL}` }], 9],
  ["after an answer", false, [{ text: FINAL }, { text: `<|end|>${ANALYSIS}` }, { text: "x" }], 20],
  ["that the upstream parsed", true, [REASONING, REASONING, { text: "Yes." }], 20],
  ["that shares a frame with the answer", true, [{ ...REASONING, text: "Answering" }], 6],
])("gpt-oss reasoning %s is counted", (_, isSplitUpstream, frames, expected) => {
  expect(processFrames(harmonyDialect, "content", isSplitUpstream, frames).reasoningTokens).toBe(expected);
});
