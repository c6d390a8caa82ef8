import type { ParsedDelta, TokenLogprob } from "../core/events.ts";
import type { ClusterCapabilities } from "./discovery.ts";
import { buildJsonBody } from "./json-body.ts";
import { type Delta, OpenAiFrameDecoder, type WireChoice } from "./openai-frames.ts";
import { buildOpenAiFields } from "./request-fields.ts";
import { FEATURE_DESCRIPTIONS } from "./routers.ts";
import type { Transport } from "./transport.ts";
import { UpstreamError } from "./upstream-error.ts";

type TokenScore = Omit<TokenLogprob, "alternatives">;

interface CallDelta {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | null } | null;
}

interface ChatChoice extends WireChoice {
  delta?: {
    content?: string | null;
    reasoning_content?: string | null;
    reasoning?: string | null;
    tool_calls?: CallDelta[] | null;
  } | null;
  logprobs?: { content?: (TokenScore & { top_logprobs?: TokenScore[] })[] | null } | null;
}

/**
 * For upstreams that render the prompt and parse the output themselves. They also build the grammar from the request.
 */
export const chatTransport: Transport = {
  path: "/v1/chat/completions",

  async encodeRequest(request) {
    const { conversation } = request.prompt;
    if (!conversation) throw new UpstreamError("unfit", FEATURE_DESCRIPTIONS.rawPrompt);
    // An upstream would constrain the entire output to the format, which makes tool calls impossible.
    if (conversation.toolConstraint === "with-format") throw new UpstreamError("unfit", "tools with a response format");
    if (conversation.toolConstraint && request.capabilities.lacksToolParser) {
      throw new UpstreamError("unfit", "a forced call or a strict tool");
    }
    const { logprobs } = request.params;
    const fields = {
      ...buildOpenAiFields(request),
      logprobs: logprobs !== undefined || undefined,
      top_logprobs: logprobs,
    };
    return { body: buildJsonBody(fields, conversation.members), hasWordJoiners: conversation.hasWordJoiners };
  },

  createDecoder(request) {
    const callReader = new ToolCallReader();
    return new OpenAiFrameDecoder<ChatChoice>(request, (choice) =>
      decodeDelta(choice, callReader, request.capabilities),
    );
  },
};

function decodeDelta(
  { delta, logprobs, finish_reason: finish }: ChatChoice,
  callReader: ToolCallReader,
  capabilities: ClusterCapabilities,
): Delta {
  const reasoning = delta?.reasoning_content || delta?.reasoning;
  const parsed: ParsedDelta[] = reasoning ? [{ type: "reasoning", text: reasoning }] : [];
  for (const callDelta of delta?.tool_calls ?? []) parsed.push(...callReader.read(callDelta));
  if (finish && finish !== "length") parsed.push(...callReader.close());
  const toTokenScore = ({ token, logprob }: TokenScore): TokenScore => ({ token, logprob });
  return {
    text: delta?.content ?? "",
    parsed,
    hasReasoningInText: capabilities.lacksReasoningParser,
    logprobs: logprobs?.content?.map((entry) => ({
      ...toTokenScore(entry),
      alternatives: entry.top_logprobs?.map(toTokenScore) ?? [],
    })),
  };
}

/** Converts an upstream's tool call deltas to `ParsedDelta`s. Throws if calls are interleaved. */
class ToolCallReader {
  #openCall: (Pick<CallDelta, "index" | "id"> & { name: string; isEmpty: boolean }) | undefined;

  *read({ index, id, function: part }: CallDelta): Iterable<ParsedDelta> {
    const { name, arguments: text } = part ?? {};
    // Some upstreams repeat the name in every delta of a call, and some give every call the same index, or none.
    const openCall = this.#openCall;
    if (
      name &&
      (name !== openCall?.name || (index ?? openCall.index) !== openCall.index || (id || openCall.id) !== openCall.id)
    ) {
      yield* this.close();
      this.#openCall = { index, id, name, isEmpty: true };
      yield { type: "call", name };
    }
    if (!text) return;
    if (!this.#openCall || (index ?? this.#openCall.index) !== this.#openCall.index) {
      throw new UpstreamError("failed", "the upstream interleaved the arguments of several tool calls");
    }
    this.#openCall.isEmpty = false;
    yield { type: "arguments", text };
  }

  *close(): Iterable<ParsedDelta> {
    if (this.#openCall?.isEmpty) yield { type: "arguments", text: "{}" };
    this.#openCall = undefined;
  }
}
