import type { TenantPolicy, VersionConfig } from "../config/schema.ts";
import { type Conversation, getAllTools, type Sampling } from "../core/conversation.ts";
import { createBadRequestError, GatewayError } from "../core/errors.ts";
import type { JsonObject } from "../core/json/value.ts";
import type { Family, Prompt, PromptRequest, SplitOptions } from "../families/family.ts";
import { buildRequestGrammar } from "./constraints.ts";
import { resolveReasoningEffort } from "./effort.ts";
import { getMaxBufferedTokens, validateFanOut, validateOutputCost } from "./output-limits.ts";
import { filterTools } from "./tools.ts";

const UNLIMITED = Number.POSITIVE_INFINITY;

export interface PreprocessingOptions {
  family: Family;
  version: VersionConfig;
  tenant: Pick<TenantPolicy, "tools" | "maxEffort" | "maxThinkingTokens" | "rawPrompts">;
}

/** The inputs of an upstream request, and the options for parsing its output. */
export interface PreprocessedRequest {
  request: PromptRequest;
  prompt: Prompt;
  /** An xgrammar structural tag, as JSON text. */
  grammar?: string;
  /** The request that `grammar` was built from, without its messages. */
  constraint?: PromptRequest;
  /** `isCap` is true if the limit is the operator's `maxThinkingTokens` rather than the client's budget. */
  thinkingBudget: { tokens: number; isCap: boolean };
  sampling: Sampling & { maxTokens: number };
  split: SplitOptions;
}

export function preprocessRequest(
  conversation: Conversation,
  { family, version, tenant }: PreprocessingOptions,
): PreprocessedRequest {
  const { prefill, toolChoice, parallelCalls, format, sampling, rawPrompt } = conversation;
  validateOutputCost(conversation);
  const { messages, tools, declared, blockedToolNames } = filterTools(conversation, tenant.tools.deny);
  const thinking = conversation.thinking ?? version.thinking;
  const request: PromptRequest = {
    messages,
    prefill,
    tools,
    toolChoice,
    parallelCalls,
    format,
    thinking: thinking ?? family.thinksByDefault,
    effort: resolveReasoningEffort(conversation.effort, family.efforts, tenant.maxEffort),
    launchEfforts: version.efforts === "launch",
    template: version.template && {
      source: version.template,
      thinking,
      kwargs: filterTemplateKwargs(conversation, version),
    },
  };
  if (!family.supportsImages) assertNoImages(conversation);
  if (version.strict) family.validateVendorParams?.(conversation, request.thinking);

  const prompt = rawPrompt === undefined ? family.renderPrompt(request) : buildRawPrompt(rawPrompt, tenant);
  const grammar = buildRequestGrammar(family, request, prompt.start);
  validateFanOut(conversation.choices, prompt, grammar);
  const defaults = family.getDefaultSampling(request);
  const cap = Math.min(version.maxThinkingTokens ?? UNLIMITED, tenant.maxThinkingTokens ?? UNLIMITED);
  const budget = Math.min(cap, conversation.thinkingBudget ?? UNLIMITED);
  return {
    request,
    prompt,
    grammar,
    constraint: grammar === undefined ? undefined : omitMessages(request),
    thinkingBudget: { tokens: budget, isCap: budget === cap },
    sampling: {
      ...sampling,
      maxTokens: Math.min(
        sampling.maxTokens ?? version.maxTokens ?? defaults.maxTokens,
        getMaxBufferedTokens(conversation),
      ),
      temperature: sampling.temperature ?? defaults.temperature,
      topP: sampling.topP ?? defaults.topP,
    },
    split: {
      start: prompt.start,
      tools: declared.map(({ name, parameters, strict }) => ({ name, parameters, strict })),
      blockedToolNames,
      maxCalls: toolChoice.mode === "none" ? 0 : parallelCalls ? UNLIMITED : 1,
      stop: conversation.stop.filter((text) => text !== ""),
      constrainedJson: grammar === undefined ? undefined : { values: true, answer: format !== undefined },
    },
  };
}

function omitMessages(request: PromptRequest): PromptRequest {
  return { ...request, messages: [], prefill: undefined, tools: getAllTools(request) };
}

function filterTemplateKwargs({ templateKwargs = {} }: Conversation, version: VersionConfig): JsonObject {
  return Object.fromEntries(Object.entries(templateKwargs).filter(([name]) => version.templateKwargs?.includes(name)));
}

/** Requires `rawPrompts`: a raw prompt can contain any special token, which bypasses `tools.deny` and `maxEffort`. */
function buildRawPrompt(text: string, { rawPrompts }: PreprocessingOptions["tenant"]): Prompt {
  if (!rawPrompts)
    throw new GatewayError("forbidden", "This API key may not send raw prompts. Use /v1/chat/completions.");
  return { segments: [text], images: [], start: { channel: "content", midText: true } };
}

function assertNoImages({ model, messages }: Conversation): void {
  const index = messages.findIndex(
    (message) => "parts" in message && message.parts.some((part) => part.type === "image"),
  );
  if (index >= 0)
    throw createBadRequestError(`messages[${index}].content`, `The model "${model}" does not support image input.`);
}
