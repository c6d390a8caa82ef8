import { expect, test } from "vitest";
import { decideNextStep } from "../../../src/gateway/generation/recovery-policy.ts";

const INITIAL_STATE = {
  isContinuation: false,
  canReduceMaxTokens: false,
  isPromptEvicted: false,
  hasReceivedFrame: true,
  completionTokens: 300,
  mustEndReasoning: false,
  canRestart: true,
  canContinue: true,
};
const buildError = (kind: string, availableOutputTokens = 0) => ({ kind, availableOutputTokens });
const FAILED = buildError("failed");

test.each([
  ["done", {}, undefined],
  ["endReasoning", { mustEndReasoning: true }, undefined],
  ["truncate", { mustEndReasoning: true, canContinue: false }, undefined],
  ["reduceMaxTokens", { canReduceMaxTokens: true }, buildError("overflow", 10)],
  ["fail", { canReduceMaxTokens: true, isPromptEvicted: true }, buildError("overflow", 10)],
  ["fail", {}, buildError("overflow", 10)],
  ["truncate", { isContinuation: true, canReduceMaxTokens: true }, buildError("overflow")],
  ["fail", { hasReceivedFrame: false }, buildError("rejected")],
  ["retry", { hasReceivedFrame: false, isContinuation: true }, buildError("rejected")],
  ["retry", { hasReceivedFrame: false }, buildError("busy")],
  ["fail", { hasReceivedFrame: false, isPromptEvicted: true }, FAILED],
  ["restart", { completionTokens: 255 }, FAILED],
  ["continue", { completionTokens: 256 }, FAILED],
  ["continue", { completionTokens: 1, canRestart: false }, FAILED],
  ["restart", { canContinue: false }, FAILED],
  ["fail", { canContinue: false, canRestart: false }, FAILED],
])("%s for the state %j and the error %j", (expected, state, error) => {
  expect(decideNextStep({ ...INITIAL_STATE, ...state }, error)).toBe(expected);
});
