import type { TokenLogprob } from "../core/events.ts";
import { buildJsonBody } from "./json-body.ts";
import { OpenAiFrameDecoder, type WireChoice } from "./openai-frames.ts";
import { buildOpenAiFields } from "./request-fields.ts";
import { getUnsupportedFeatures } from "./routers.ts";
import { MIN_LOGPROB, type Transport } from "./transport.ts";
import { UpstreamError } from "./upstream-error.ts";

interface WireLogprobs {
  tokens: string[];
  token_logprobs: (number | null)[];
  top_logprobs?: (Record<string, number> | null)[];
}

interface CompletionChoice extends WireChoice {
  text?: string;
  logprobs?: WireLogprobs | null;
}

/** Takes a raw prompt like `/generate`, but always streams deltas, and some routers drop fewer of its fields. */
export const completionsTransport: Transport = {
  path: "/v1/completions",

  async encodeRequest(request) {
    const { cluster, capabilities, prompt, params } = request;
    if (prompt.images) throw new UpstreamError("unfit", "images");
    const supportsTokenIds = !getUnsupportedFeatures("completions", capabilities).includes("tokenIds");
    const { text, ids, hasWordJoiners } = supportsTokenIds
      ? await prompt.encodeForCluster(cluster, capabilities)
      : prompt.encodeAsText();
    const grammar = params.grammar === undefined ? undefined : new TextEncoder().encode(params.grammar);
    const fields = { ...buildOpenAiFields(request), logprobs: params.logprobs };
    return { body: buildJsonBody(fields, { prompt: text ?? ids, response_format: grammar }), hasWordJoiners };
  },

  createDecoder: (request) =>
    new OpenAiFrameDecoder<CompletionChoice>(request, ({ text = "", logprobs }) => ({
      text,
      logprobs: logprobs ? decodeLogprobs(logprobs) : undefined,
    })),
};

function decodeLogprobs({
  tokens,
  token_logprobs: tokenLogprobs,
  top_logprobs: topLogprobs,
}: WireLogprobs): TokenLogprob[] {
  return tokens.map((token, index) => ({
    token,
    logprob: tokenLogprobs[index] ?? MIN_LOGPROB,
    alternatives: Object.entries(topLogprobs?.[index] ?? {})
      .map(([token, logprob]) => ({ token, logprob }))
      .sort((a, b) => b.logprob - a.logprob),
  }));
}
