import * as z from "zod";
import { fetchJson } from "./cluster-info.ts";
import { type CheckTarget, preprocessProbe, sendProbeRequest } from "./probe-client.ts";
import { buildTextRequest } from "./probe-requests.ts";
import { type CheckResult, createOkResult, createWarningResult } from "./report.ts";
import { getSpecialTokens } from "./special-tokens.ts";

const tokenizeResponseSchema = z.object({ tokens: z.array(z.array(z.int())) });

/** Returns the token count of each of `texts`, or undefined if `/v1/tokenize` is unavailable. */
export async function countTokens(
  { cluster, capabilities }: CheckTarget,
  texts: string[],
): Promise<number[] | undefined> {
  const body = { model: capabilities.model, prompt: texts, add_special_tokens: false };
  const response = await fetchJson(cluster, "/v1/tokenize", tokenizeResponseSchema, body);
  return response?.tokens.length === texts.length ? response.tokens.map((ids) => ids.length) : undefined;
}

/**
 * Checks that a special-token literal from a client reaches the model as text, and that the tokenizer adds no tokens to
 * a prompt.
 */
export async function checkTokenizer(target: CheckTarget): Promise<CheckResult> {
  const literalRequest = buildTextRequest(
    `Say "${getSpecialTokens(target.family, target.version.template).at(-1) ?? "<think>"}".`,
    1,
  );
  const { hasWordJoiners } = await sendProbeRequest(target, literalRequest);
  if (hasWordJoiners) {
    return createWarningResult(
      "Sluice cannot send token ids to the cluster, so special-token literals from clients are escaped with U+2060 instead.",
      "Use `transport: generate`, directly to an SGLang server that has /v1/tokenize.",
    );
  }
  const prompt = preprocessProbe(target, buildTextRequest("Hello.", 1)).prompt.segments;
  const [expected] = (await countTokens(target, prompt)) ?? [];
  const { promptTokens = 0 } = await sendProbeRequest(target, buildTextRequest("Hello.", 1));
  if (expected !== undefined && promptTokens > expected) {
    return createWarningResult(
      `A prompt of ${expected} tokens reaches the model as ${promptTokens}, so the tokenizer adds tokens of its own.`,
      "Set add_bos_token and add_eos_token to false in the checkpoint's tokenizer_config.json.",
    );
  }
  return createOkResult(
    "The cluster tokenizes text and accepts token ids, so special-token literals from clients stay text.",
  );
}
