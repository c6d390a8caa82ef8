// Generates SSE event data for each transport, by mutating one valid response.
import * as fc from "fast-check";
import type { Json, JsonObject } from "../../../src/core/json/value.ts";
import { writeJson } from "../../../src/core/json/write.ts";
import { addMutations } from "./values.ts";

const buildUsage = (completion_tokens: number) => ({
  prompt_tokens: 9,
  completion_tokens,
  prompt_tokens_details: { cached_tokens: 2 },
});

const buildGenerateFrame = (text: string, completion_tokens: number, finish_reason: Json = null) => ({
  text,
  output_ids: [7],
  meta_info: {
    finish_reason,
    prompt_tokens: 9,
    cached_tokens: 2,
    completion_tokens,
    output_token_logprobs: [[-1, 7, text]],
    output_top_logprobs: [[[-1, 7, text]]],
  },
});

const buildCompletionFrame = (text: string, tokens: number, end?: JsonObject) => ({
  choices: [{ text, logprobs: { tokens: [text], token_logprobs: [-1], top_logprobs: [{ [text]: -1 }] }, ...end }],
  usage: buildUsage(tokens),
});

const buildChatFrame = (delta: JsonObject, rest?: JsonObject) => ({ choices: [{ delta, ...rest }] });
const tokenLogprob = { token: "Hi", logprob: -1 };

const VALID_FRAMES = {
  generate: [
    buildGenerateFrame("Hi", 1),
    buildGenerateFrame(" you", 2),
    buildGenerateFrame("", 3, { type: "stop", matched: 1 }),
  ],
  completions: [
    buildCompletionFrame("Hi", 1),
    buildCompletionFrame(" you", 2),
    buildCompletionFrame("", 3, { finish_reason: "stop", matched_stop: 1 }),
  ],
  chat: [
    buildChatFrame({ reasoning_content: "Hm" }),
    buildChatFrame({ content: "Hi" }, { logprobs: { content: [{ ...tokenLogprob, top_logprobs: [tokenLogprob] }] } }),
    buildChatFrame({ tool_calls: [{ index: 0, id: "c1", function: { name: "f", arguments: "{" } }] }),
    buildChatFrame({ tool_calls: [{ index: 0, function: { arguments: "}" } }] }, { finish_reason: "tool_calls" }),
    { choices: [], usage: buildUsage(5) },
  ],
};

const ERROR_FRAMES: Json[] = [
  { error: { message: "The queue is full.", code: 503 } },
  { meta_info: { finish_reason: { type: "abort", message: "No", status_code: 400 } } },
];

export type FuzzTransport = keyof typeof VALID_FRAMES;
export const FUZZ_TRANSPORTS = Object.keys(VALID_FRAMES) as FuzzTransport[];

export function buildStreamArbitrary(route: FuzzTransport): fc.Arbitrary<string[]> {
  const validFrames: Json[] = VALID_FRAMES[route];
  const failing = fc.constantFrom(...ERROR_FRAMES).map((failure) => [...validFrames.slice(0, 1), failure]);
  return addMutations(fc.oneof({ weight: 5, arbitrary: fc.constant(validFrames) }, failing)).map((frames) => [
    ...[frames].flat().map((frame) => writeJson(frame)),
    "[DONE]",
  ]);
}
