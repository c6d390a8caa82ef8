import { getAllTools } from "../../core/conversation.ts";
import { createBadRequestError, SetupError } from "../../core/errors.ts";
import { RenderBudget } from "../../jinja/budget.ts";
import { TemplateRaisedError } from "../../jinja/globals.ts";
import type { Program } from "../../jinja/program.ts";
import { type Span, TrustedString } from "../../jinja/text.ts";
import type { Dict } from "../../jinja/values.ts";
import type { Prompt, PromptRequest } from "../family.ts";
import type { PromptTokens } from "../prompt-tokens.ts";
import { PromptWriter } from "../prompt-writer.ts";
import { getRenderLimitFactor } from "../request-size.ts";
import { buildReasoningFields } from "./capabilities.ts";
import { loadTemplate } from "./load.ts";
import { buildTemplateMessages } from "./messages.ts";
import type { TemplateRules } from "./rules.ts";

const MAX_REASON_LENGTH = 1000;
/** Only the end of a prompt determines the channel in which the output starts. */
const MAX_TRAILING_SPANS = 256;

export function renderTemplate(rules: TemplateRules, promptTokens: PromptTokens, request: PromptRequest): Prompt {
  const { template, prefill } = request;
  if (!template) throw new SetupError("This family needs the checkpoint's chat template.");
  const loaded = loadTemplate(rules, promptTokens.specialTokenPattern, template.source);
  const variables = buildVariables(rules, request, template);
  const { specialTokenPattern } = loaded;
  const { program, capabilities } = variables.tools ? loaded.withTools : loaded.withoutTools;
  const messages = buildTemplateMessages(request, rules, capabilities, promptTokens.partSeparator);
  // A prefill can need two renderings, which share one budget.
  const budget = new RenderBudget(() => getRenderLimitFactor(request));
  const buildPrompt = (spans: Span[], start: Prompt["start"]): Prompt => {
    const writer = new PromptWriter({ ...promptTokens, specialTokenPattern }, request);
    for (const span of spans) typeof span === "string" ? writer.writeText(span) : writer.writeMarkup(span.text);
    return writer.finish(start);
  };
  // Only trusted text may determine the start channel, so client text is masked.
  const getStartChannel = (spans: Span[]): Prompt["start"]["channel"] =>
    rules.getStartChannel(
      spans
        .slice(-MAX_TRAILING_SPANS)
        .map((span) => (span instanceof TrustedString ? span.text : "_"))
        .join(""),
    );
  /** Renders one more assistant message, which contains a sentinel, and returns the prompt up to that sentinel. */
  const renderUpToSentinel = (buildFields: (sentinel: string) => Dict): Span[] => {
    const sentinel = crypto.randomUUID();
    const last = {
      role: new TrustedString("assistant"),
      ...(prefill?.name && { name: prefill.name }),
      ...buildFields(sentinel),
    };
    return truncateAtSentinel(
      sentinel,
      runProgram(program, { ...variables, messages: [...messages, last], add_generation_prompt: false }, budget),
    );
  };

  if (prefill?.content) {
    const spans = renderUpToSentinel((content) => ({ content, ...buildReasoningFields(rules, prefill.reasoning) }));
    const closer = getStartChannel(spans) === "reasoning" ? [new TrustedString(rules.endReasoning ?? "")] : [];
    return buildPrompt([...spans, ...closer, prefill.content], { channel: "content", midText: true });
  }
  const spans = runProgram(program, { ...variables, messages, add_generation_prompt: true }, budget);
  const channel = getStartChannel(spans);
  if (!prefill?.reasoning || (channel === "content" && !request.thinking))
    return buildPrompt(spans, { channel, midText: false });

  const opened =
    channel === "reasoning"
      ? spans
      : renderUpToSentinel((sentinel) => ({ content: "", ...buildReasoningFields(rules, sentinel) }));
  return buildPrompt([...opened, prefill.reasoning], { channel: "reasoning", midText: true });
}

function buildVariables(
  rules: TemplateRules,
  request: PromptRequest,
  { source, thinking, kwargs }: NonNullable<PromptRequest["template"]>,
): Dict {
  const tools = request.toolChoice.mode === "none" ? [] : getAllTools(request).map((tool) => tool.declaration);
  const settings = Object.entries({
    thinking,
    enable_thinking: thinking,
    bos_token: source.bosToken ?? rules.tokens?.bos,
    eos_token: source.eosToken ?? rules.tokens?.eos,
    ...rules.getVariables?.({ thinking, effort: request.effort }),
  });
  return {
    ...kwargs,
    ...Object.fromEntries(
      settings.map(([name, value]) => [name, typeof value === "string" ? new TrustedString(value) : value]),
    ),
    tools: tools.length > 0 ? tools : null,
    documents: null,
  };
}

function runProgram(program: Program, variables: Dict, budget: RenderBudget): Span[] {
  try {
    return program(variables, budget);
  } catch (error) {
    const reason = (error as Error).message.slice(0, MAX_REASON_LENGTH);
    const outcome = error instanceof TemplateRaisedError ? "rejects" : "cannot render";
    throw createBadRequestError("messages", `The model's chat template ${outcome} this conversation: ${reason}`);
  }
}

function truncateAtSentinel(sentinel: string, spans: Span[]): Span[] {
  const index = spans.findIndex((span) => typeof span === "string" && span.includes(sentinel));
  const sentinelSpan = spans[index];
  if (typeof sentinelSpan !== "string")
    throw createBadRequestError(
      "messages",
      "The model's chat template does not render the prefill in the last message.",
    );
  return [...spans.slice(0, index), sentinelSpan.slice(0, sentinelSpan.indexOf(sentinel))].filter(
    (span) => span !== "",
  );
}
