import type { Cluster } from "./cluster.ts";
import { GenerateFrameDecoder } from "./generate-frames.ts";
import { buildJsonBody } from "./json-body.ts";
import { buildCommonFields, buildSamplingFields, buildSeedField } from "./request-fields.ts";
import type { Transport } from "./transport.ts";

/**
 * Tokens per frame for a non-streaming response. No client waits for these frames, and fewer cost less CPU at both
 * ends.
 */
const NON_STREAMING_INTERVAL = 64;
/** With a short `stallSeconds`, frames must be smaller, or a slow model would time out between two frames. */
const MIN_TOKENS_PER_SECOND = NON_STREAMING_INTERVAL / 30;

function getNonStreamingInterval({ timeouts }: Cluster): number {
  return Math.min(NON_STREAMING_INTERVAL, Math.ceil(timeouts.stallSeconds * MIN_TOKENS_PER_SECOND));
}

/** SGLang's native route, and the only one that accepts a raw prompt together with images. */
export const generateTransport: Transport = {
  path: "/generate",

  async encodeRequest(request) {
    const { cluster, prompt, params } = request;
    const { text, ids, hasWordJoiners } = await prompt.encodeForCluster(cluster, request.capabilities);
    const returnsLogprobs = params.logprobs !== undefined || undefined;
    const fields = {
      ...buildCommonFields(request),
      return_logprob: returnsLogprobs,
      return_text_in_logprobs: returnsLogprobs,
      top_logprobs_num: params.logprobs,
      sampling_params: {
        ...buildSamplingFields(params),
        max_new_tokens: params.sampling.maxTokens,
        sampling_seed: buildSeedField(request),
        structural_tag: params.grammar,
        spaces_between_special_tokens: false,
        stream_interval: params.stream ? cluster.streamInterval : getNonStreamingInterval(cluster),
      },
    };
    return { body: buildJsonBody(fields, { text, input_ids: ids, image_data: prompt.images }), hasWordJoiners };
  },

  createDecoder: ({ cluster, capabilities }) =>
    new GenerateFrameDecoder(cluster, cluster.frames ?? capabilities.frames),
};
