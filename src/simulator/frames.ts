/**
 * Builds the frames of one response. A `/generate` frame looks like this:
 *
 *   {"text":"Hi","output_ids":[7],"meta_info":{"id":"r1","finish_reason":null,"prompt_tokens":9,…}}
 */
import { generateId } from "../core/ids.ts";
import type { FinishReason, RecordedCall } from "./mock-response.ts";
import { getTokenId, isSpecialToken } from "./tokenizer.ts";

/** Returns one step's frame, plus the final usage chunk if any. Serialize them immediately: their arrays are reused. */
export type FrameBuilder = (tokens: string[], finish: FinishReason | null) => object[];

interface FrameOptions {
  cumulative: boolean;
  cachedTokens: number;
  routedExperts: boolean;
}

export const WEIGHT_VERSION = "default";

type Logprob = [logprob: number, id: number, text: string | null];

export function createGenerateFrameBuilder(
  call: RecordedCall,
  { cumulative, cachedTokens, routedExperts }: FrameOptions,
): FrameBuilder {
  const id = call.body.rid ?? generateId("");
  const startedAt = performance.now();
  const allTokens: string[] = [];
  let allText = "";

  return (tokens, finish) => {
    const text = detokenize(call, tokens, finish);
    allText += text;
    for (const token of tokens) allTokens.push(token);
    const frameTokens = cumulative ? allTokens : tokens;
    const latency = finish ? { e2e_latency: (performance.now() - startedAt) / 1000 } : undefined;

    // An abort in the waiting queue repeats all the text, even in incremental mode, and omits the prompt token counts.
    if (finish?.type === "abort" && finish.err_type === undefined) {
      const meta_info = { id, finish_reason: finish, weight_version: WEIGHT_VERSION, ...latency };
      const output_ids = (cumulative ? allTokens : allTokens.slice(-1)).map(getTokenId);
      return [{ text: allText, output_ids, meta_info: { ...meta_info, completion_tokens: allTokens.length } }];
    }
    const meta_info = {
      id,
      finish_reason: finish,
      prompt_tokens: call.promptTokens,
      weight_version: WEIGHT_VERSION,
      num_retractions: 0,
      ...(call.body.return_logprob && buildLogprobs(call, frameTokens, allTokens.length)),
      // SGLang counts these only for a request that sets `require_reasoning`.
      reasoning_tokens: 0,
      completion_tokens: allTokens.length,
      cached_tokens: cachedTokens,
      ...(finish && routedExperts && { routed_experts: Buffer.alloc(4 * allTokens.length).toString("base64") }),
      dp_rank: null,
      ...latency,
    };
    return [{ text: cumulative ? allText : text, output_ids: frameTokens.map(getTokenId), meta_info }];
  };
}

/** OpenAI's format, for gateways that relay it: the same tokens in the same number of frames, all as content. */
export function createChatFrameBuilder(call: RecordedCall): FrameBuilder {
  const id = generateId("chatcmpl-");
  const created = Math.floor(Date.now() / 1000);
  const { stream, model } = call.body;
  const object = stream ? "chat.completion.chunk" : "chat.completion";
  let role: string | undefined = "assistant";

  return (tokens, finish) => {
    const message = { role, content: detokenize(call, tokens, finish) };
    role = undefined;
    const { promptTokens, sent } = call;
    const choice = { index: 0, [stream ? "delta" : "message"]: message, logprobs: null };
    const usage = finish && { prompt_tokens: promptTokens, completion_tokens: sent, total_tokens: promptTokens + sent };
    return [{ id, object, created, model, choices: [{ ...choice, finish_reason: finish?.type ?? null }], usage }];
  };
}

export function detokenize({ sampling }: RecordedCall, tokens: string[], finish: FinishReason | null): string {
  const last = tokens.at(-1);
  const trimmed = finish?.type === "stop" && last && finish.matched === getTokenId(last) && !sampling.no_stop_trim;
  const kept = trimmed ? tokens.slice(0, -1) : tokens;
  return (sampling.skip_special_tokens === false ? kept : kept.filter((token) => !isSpecialToken(token))).join("");
}

/** Synthetic values: the sampled token has rank 0, and the log probability decreases with `rank`. */
export function getRankedLogprob(token: string, rank: number): [text: string, logprob: number] {
  return [rank === 0 ? token : `alt${rank}`, -0.25 - 2 * rank];
}

function buildLogprobs({ body }: RecordedCall, tokens: string[], total: number): object {
  const buildEntry = (token: string, rank: number): Logprob => {
    const [text, logprob] = getRankedLogprob(token, rank);
    return [logprob, getTokenId(text), body.return_text_in_logprobs ? text : null];
  };
  const length = body.top_logprobs_num ?? 0;
  const buildTopLogprobs = (token: string): Logprob[] => Array.from({ length }, (_, rank) => buildEntry(token, rank));
  return {
    input_token_logprobs: [],
    output_token_logprobs: tokens.map((token) => buildEntry(token, 0)),
    output_token_logprobs_length: total,
    ...(length > 0 && { input_top_logprobs: [], output_top_logprobs: tokens.map(buildTopLogprobs) }),
  };
}
