// Under `--allow-auto-truncate`, SGLang drops the end of a long prompt and reports success. Only its count shows that.

import type { Frame, Transport, UpstreamRequest } from "./transport.ts";
import { UpstreamError } from "./upstream-error.ts";

/** `max_req_input_len` is at most the context length minus this. */
const RESERVED_CONTEXT_TOKENS = 6;
/** The chat route reports a Kimi K3 prompt as this many tokens shorter than it is. */
const CHAT_UNDERCOUNT_TOKENS = 3;
/** A token is at least one byte, and no usable cluster has a smaller input limit. */
const MIN_TRUNCATED_PROMPT_BYTES = 512;

/** Returns a transport for a single request, whose decoder throws an `overflow` error if the prompt was truncated. */
export function withTruncationCheck(
  transport: Transport,
  { cluster, capabilities, prompt }: UpstreamRequest,
): Transport {
  const { truncatesPrompts, maxInputTokens, contextLength = Number.POSITIVE_INFINITY } = capabilities;
  if (truncatesPrompts === false) return transport;
  const mayExceedLimit = prompt.bytes >= MIN_TRUNCATED_PROMPT_BYTES || prompt.images !== undefined;
  if (truncatesPrompts && maxInputTokens === undefined && mayExceedLimit) {
    throw new UpstreamError("failed", "it has --allow-auto-truncate, and /server_info has no max_req_input_len");
  }
  const isChat = cluster.transport === "chat";
  const inputLimit = maxInputTokens ?? contextLength - RESERVED_CONTEXT_TOKENS;
  const truncatedTokens = inputLimit - (isChat ? CHAT_UNDERCOUNT_TOKENS : 0);
  // Without the launch flags, compare with the tokenizer's count. That applies only to the unmodified raw prompt.
  const needsTokenCount = capabilities.isServerInfoPending && mayExceedLimit && !isChat;
  let sentTokens = 0;

  /** A count far above the limit shows that the limit is wrong, not that the prompt was truncated to it. */
  function isAtInputLimit(promptTokens: number): boolean {
    return promptTokens >= truncatedTokens && promptTokens <= inputLimit + RESERVED_CONTEXT_TOKENS;
  }

  function assertNotTruncated({ promptTokens, estimated, finish }: Frame): void {
    if (estimated) {
      if (finish && truncatesPrompts)
        throw new UpstreamError("failed", "it has --allow-auto-truncate, and sent no usage");
    } else if (isAtInputLimit(promptTokens) || promptTokens < sentTokens) {
      throw new UpstreamError("overflow", `The input exceeds the maximum allowed length (${promptTokens} tokens).`);
    }
  }

  return {
    path: transport.path,
    async encodeRequest(request) {
      const encoded = await transport.encodeRequest(request);
      if (needsTokenCount && !encoded.hasWordJoiners)
        sentTokens = (await prompt.countTokens(cluster, capabilities)) ?? 0;
      return encoded;
    },
    createDecoder(request) {
      const decoder = transport.createDecoder(request);
      return {
        decode(data) {
          const frame = decoder.decode(data);
          if (frame) assertNotTruncated(frame);
          return frame;
        },
      };
    },
  };
}
