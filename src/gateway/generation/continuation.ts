// Builds the request of each generation of a choice: first the prompt, and later the prompt plus the output so far.
import type { Channel } from "../../core/events.ts";
import { segmentOutput } from "../../families/continuation.ts";
import { buildRequestGrammar } from "../../preprocessing/constraints.ts";
import type { EncodedPrompt } from "../../sglang/encoded-prompt.ts";
import type { GenerationParams } from "../../sglang/transport.ts";
import type { PreparedRequest } from "../request/prepare-request.ts";
import type { OutputProcessor } from "./output-processor.ts";

export interface GenerationRequest {
  prompt: EncodedPrompt;
  params: GenerationParams;
  isContinuation: boolean;
}

export function buildInitialRequest({ prompt, params }: PreparedRequest, choiceIndex: number): GenerationRequest {
  const { seed } = params.sampling;
  if (seed === undefined) return { prompt, params, isContinuation: false };
  // Choices that shared a seed would all be the same.
  const sampling = { ...params.sampling, seed: BigInt.asIntN(64, seed + BigInt(choiceIndex)) };
  return { prompt, params: { ...params, sampling }, isContinuation: false };
}

/** Resumes after a broken stream. Returns undefined if the grammar cannot resume there. */
export function buildContinuation(
  prepared: PreparedRequest,
  previous: GenerationRequest,
  output: OutputProcessor,
): GenerationRequest | undefined {
  // A grammar starts again at its root, so it cannot resume inside an answer or a marker.
  if (prepared.constraint && (output.hasBegunAnswer || !output.rewind())) return undefined;
  return appendOutput(prepared, previous, output, "reasoning");
}

/** Closes the reasoning on the model's behalf, so that it must answer. */
export function buildAnswerContinuation(
  prepared: PreparedRequest,
  previous: GenerationRequest,
  output: OutputProcessor,
): GenerationRequest {
  output.endReasoning(prepared.family.endReasoning);
  return appendOutput(prepared, previous, output, "content");
}

export function withMaxTokens(request: GenerationRequest, maxTokens: number): GenerationRequest {
  const { params } = request;
  return { ...request, params: { ...params, sampling: { ...params.sampling, maxTokens } } };
}

function appendOutput(
  prepared: PreparedRequest,
  { params }: GenerationRequest,
  output: OutputProcessor,
  channel: Channel,
): GenerationRequest {
  const { family, specialTokenPattern, constraint } = prepared;
  const text = output.startContinuation();
  const segments = specialTokenPattern ? segmentOutput(family, specialTokenPattern, text) : [text];
  const request = {
    prompt: prepared.prompt.appendSegments(segments, specialTokenPattern),
    params: {
      ...params,
      grammar: constraint && buildRequestGrammar(family, constraint, { channel, midText: true }),
    },
    isContinuation: true,
  };
  return withMaxTokens(request, prepared.params.sampling.maxTokens - output.usage.completionTokens);
}
