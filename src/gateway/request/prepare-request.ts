import { Buffer } from "node:buffer";
import type { VersionConfig } from "../../config/schema.ts";
import type { Conversation, ResponseFormat } from "../../core/conversation.ts";
import type { Family, Prompt } from "../../families/family.ts";
import { loadTemplate } from "../../families/template/load.ts";
import { type PreprocessedRequest, preprocessRequest } from "../../preprocessing/preprocess.ts";
import { planRoute, type RoutePlan } from "../../routing/route-plan.ts";
import { encodeChatConversation } from "../../sglang/chat-conversation.ts";
import { type ChatConversation, EncodedPrompt } from "../../sglang/encoded-prompt.ts";
import type { GenerationParams } from "../../sglang/transport.ts";
import type { Dialect } from "../../splitter/dialect.ts";
import type { SplitOptions } from "../../splitter/options.ts";
import { plainDialect } from "../../splitter/plain-dialect.ts";
import type { Tenant } from "../../tenants/keys.ts";
import { buildContract, type OutputContract } from "../../validation/contract.ts";
import { BYTES_PER_CHAT_CHARACTER } from "../memory/estimates.ts";
import { inlineImages } from "./images.ts";
import type { RequestContext } from "./request-context.ts";
import { getPreprocessingOptions } from "./resolve-model.ts";

/** Fewer than most text has, in any script, so that a reservation errs on the large side. */
const BYTES_PER_TOKEN = 3;
const TOKENS_PER_IMAGE = 1000;

/** A request that is ready to run on one version. It lives as long as the response, so it holds no conversation. */
export interface PreparedRequest {
  route: RoutePlan;
  prompt: EncodedPrompt;
  params: GenerationParams;
  /** The client set no output limit, so it may be reduced to fit the context. */
  isMaxTokensDefault: boolean;
  choiceCount: number;
  family: Family;
  /** Matches the special tokens that text must not turn into. Undefined for a raw prompt. */
  specialTokenPattern?: RegExp;
  dialect: Dialect;
  split: SplitOptions;
  format?: ResponseFormat;
  contract?: OutputContract;
  thinkingBudget: PreprocessedRequest["thinkingBudget"];
  constraint?: PreprocessedRequest["constraint"];
}

/** Preprocesses and renders the conversation, reserves the tenant's quota, and downloads the images. */
export async function prepareRequest(
  context: RequestContext,
  conversation: Conversation,
  versionId: string,
  traceparent?: string,
): Promise<PreparedRequest> {
  const { tenant, config, model, memory, accounting } = context;
  const { snapshot } = config;
  const { choices: choiceCount } = conversation;
  const isRaw = conversation.rawPrompt !== undefined;
  const options = getPreprocessingOptions(model, versionId, tenant);
  const { family, version } = options;
  const { request, prompt, grammar, sampling, split, thinkingBudget, constraint } = preprocessRequest(
    conversation,
    options,
  );
  const contract = buildContract(request);
  const specialTokenPattern = isRaw ? undefined : getSpecialTokenPattern(family, version);

  // Before the images, so that limits cover their downloads too.
  await accounting?.reserve({ model: context.modelId, version: versionId, price: model.price }, () => ({
    promptTokens: estimatePromptTokens(prompt),
    outputTokens: sampling.maxTokens * choiceCount,
  }));
  const affordableTokens = accounting?.reservation?.affordableTokens ?? Number.POSITIVE_INFINITY;
  sampling.maxTokens = Math.min(sampling.maxTokens, Math.ceil(affordableTokens / choiceCount));

  const images = await inlineImages(prompt.images, config, memory);
  let chat: ChatConversation | undefined;
  if (specialTokenPattern && version.clusters.some((id) => snapshot.clusters[id]?.transport === "chat")) {
    const characterCount = [...prompt.segments, ...images].reduce((sum, { length }) => sum + length, 0);
    void memory.reserve(characterCount * BYTES_PER_CHAT_CHARACTER, "immediate");
    chat = encodeChatConversation(request, {
      ...family.promptTokens,
      specialTokenPattern,
      images: new Map(prompt.images.map((url, index) => [url, images[index]])),
    });
  }
  return {
    route: planRoute(snapshot, tenant, version, context.routingHints),
    prompt: new EncodedPrompt(prompt.segments, images, chat),
    params: {
      sampling,
      grammar,
      stopTokenIds: family.stopTokenIds,
      logprobs: conversation.logprobs,
      stream: conversation.stream,
      cacheNamespace: buildCacheNamespace(tenant, conversation.cacheUser),
      returnRoutedExperts: version.returnRoutedExperts,
      priority: tenant.priority,
      traceparent,
      checkpoint: version,
    },
    isMaxTokensDefault: conversation.sampling.maxTokens === undefined,
    choiceCount,
    family,
    specialTokenPattern,
    dialect: isRaw ? plainDialect : family.dialect,
    split,
    thinkingBudget,
    constraint,
    format: conversation.format,
    contract,
  };
}

function estimatePromptTokens({ segments, images }: Prompt): number {
  const byteCount = segments.reduce((sum, segment) => sum + Buffer.byteLength(segment), 0);
  return Math.ceil(byteCount / BYTES_PER_TOKEN) + images.length * TOKENS_PER_IMAGE;
}

function getSpecialTokenPattern(
  { template: rules, promptTokens }: Family,
  { template: source }: VersionConfig,
): RegExp {
  return rules && source
    ? loadTemplate(rules, promptTokens.specialTokenPattern, source).specialTokenPattern
    : promptTokens.specialTokenPattern;
}

/** A shared namespace has three elements, so it can never equal one that is derived from a tenant's id. */
function buildCacheNamespace({ id, cacheNamespace }: Tenant, user = ""): string {
  return JSON.stringify(cacheNamespace === undefined ? [id, user] : ["shared", cacheNamespace, user]);
}
