import type { Conversation } from "../../core/conversation.ts";
import { generateId } from "../../core/ids.ts";
import {
  type CheckTarget,
  type ProbeOverrides,
  type ProbeResponse,
  preprocessProbe,
  sendProbeRequest,
} from "./probe-client.ts";
import {
  addReasoningAllowance,
  buildForcedJsonRequest,
  buildForcedToolCallRequest,
  buildJsonRequest,
  buildTextRequest,
  buildToolCallRequest,
  REQUESTED_WORD,
} from "./probe-requests.ts";
import {
  type CheckResult,
  createFailedResult,
  createOkResult,
  createUnknownResult,
  createWarningResult,
} from "./report.ts";
import { UPGRADE_SMG_FIX } from "./router.ts";
import { getCallOpening } from "./special-tokens.ts";

const TOOL_PARSER_FIX = "Launch the upstream with its tool parser for this model (--tool-call-parser in SGLang).";
const REASONING_PARSER_FIX =
  "Launch the upstream with its reasoning parser for this model (--reasoning-parser in SGLang).";
/**
 * A grammar may allow unlimited whitespace, so the model can reach the token limit without emitting the forced value.
 */
const TRUNCATED_IN_CALL = createUnknownResult(
  "A forced call began, but reached the token limit before its value, so grammar enforcement could not be verified.",
);
const TRUNCATED_IN_REASONING = createUnknownResult(
  "The model reached the token limit first, so grammar enforcement could not be verified.",
);

export function getGrammarFix({ cluster, capabilities }: CheckTarget): string {
  if (cluster.transport === "chat") return TOOL_PARSER_FIX;
  if (capabilities.router === "older smg") return UPGRADE_SMG_FIX;
  if (capabilities.router === "dynamo") return "Set `transport: chat`.";
  const engineFix = "Launch a current SGLang with --grammar-backend xgrammar.";
  // Behind a recognized router, requests with a grammar already use the fallback transport.
  if (cluster.transport !== "generate" || capabilities.router) return engineFix;
  return `${engineFix} Behind a router, set \`transport: completions\`, since routers drop grammars from /generate.`;
}

/** The grammar requires a random word that is not in the prompt, so only an enforced grammar can produce it. */
export async function checkGrammar(target: CheckTarget): Promise<CheckResult> {
  const word = generateId("").slice(0, 12);
  const { family } = target;
  const [unconstrained, constrained] = family.supportsTools
    ? [buildToolCallRequest(), buildForcedToolCallRequest(word)]
    : [buildJsonRequest(), buildForcedJsonRequest(word)];
  const { segments } = preprocessProbe(target, unconstrained).prompt;
  const { text, isTruncated } = await sendWithReasoningAllowance(target, constrained, { segments });
  if (text.includes(word)) return createOkResult("The family's grammar forced a word that was not in the prompt.");
  if (isTruncated && family.template) return TRUNCATED_IN_REASONING;
  if (isTruncated && getCallOpening(family).isInText(text) && !text.includes(REQUESTED_WORD)) return TRUNCATED_IN_CALL;
  return createFailedResult(
    "The cluster accepted a grammar but did not enforce it, so constraints would be lost silently.",
    getGrammarFix(target),
  );
}

/**
 * A chat upstream renders the schema into the prompt, so the word cannot be hidden. The request can only ask for a
 * different word.
 */
export async function checkChatGrammar(target: CheckTarget): Promise<CheckResult> {
  const word = generateId("").slice(0, 12);
  const supportsTools = target.family.supportsTools;
  const { text, parsed, isTruncated } = await sendWithReasoningAllowance(
    target,
    supportsTools ? buildForcedToolCallRequest(word) : buildForcedJsonRequest(word),
  );
  const output = supportsTools ? parsed.map((delta) => (delta.type === "arguments" ? delta.text : "")).join("") : text;
  const outputKind = supportsTools ? "tool call" : "response";
  if (output.includes(word)) {
    return createOkResult(
      `A forced ${outputKind} matched its schema although the prompt requested another value. The model saw the schema, so this does not prove enforcement.`,
    );
  }
  if (isTruncated && target.family.template) return TRUNCATED_IN_REASONING;
  if (isTruncated && output !== "" && !output.includes(REQUESTED_WORD)) return TRUNCATED_IN_CALL;
  return createFailedResult(`A forced ${outputKind} did not match its schema.`, getGrammarFix(target));
}

/**
 * Requests a tool call, whose markup contains special tokens. If the model makes no call, retries with a forced one.
 */
export async function checkSpecialTokens(target: CheckTarget): Promise<CheckResult> {
  if (!target.family.supportsTools) return createOkResult("The family has no tool-call markup to check.");
  return (
    checkCallMarkup(target, await sendWithReasoningAllowance(target, buildToolCallRequest())) ??
    (await sendWithReasoningAllowance(target, buildForcedToolCallRequest(REQUESTED_WORD)).then(
      (response) => checkCallMarkup(target, response),
      // `checkGrammar` reports this failure.
      () => undefined,
    )) ??
    createUnknownResult("The model generated no tool call in this family's markup.", "Check the version's `family`.")
  );
}

/**
 * Raises the token limit for a template family, because only the template determines whether thinking can be disabled.
 */
function sendWithReasoningAllowance(
  target: CheckTarget,
  request: Conversation,
  overrides?: ProbeOverrides,
): Promise<ProbeResponse> {
  return sendProbeRequest(target, target.family.template ? addReasoningAllowance(request) : request, overrides);
}

function checkCallMarkup({ cluster, family }: CheckTarget, { text, parsed }: ProbeResponse): CheckResult | undefined {
  if (parsed.some(({ type }) => type === "call"))
    return createOkResult("The upstream's parser extracts the model's tool calls.");
  const opening = getCallOpening(family);
  if (!opening.isInText(text)) return undefined;
  const isChat = cluster.transport === "chat";
  if (!text.includes(opening.specialToken)) {
    return createFailedResult(
      `A tool call was returned without ${opening.specialToken}: skip_special_tokens: false does not reach the engine.`,
      isChat ? TOOL_PARSER_FIX : "Upgrade the router, point `url` at SGLang itself, or set `transport: chat`.",
    );
  }
  if (isChat) return createWarningResult("The upstream returns tool calls as unparsed markup.", TOOL_PARSER_FIX);
  return createOkResult(`A tool call was returned with ${opening.specialToken} intact.`);
}

export async function checkReasoningParser(target: CheckTarget): Promise<CheckResult> {
  const { parsed } = await sendProbeRequest(target, {
    ...buildTextRequest("What is 17 times 23?", 16),
    thinking: true,
  });
  if (parsed.some(({ type }) => type === "reasoning"))
    return createOkResult("The upstream separates reasoning from content.");
  if (target.family.template) {
    return createWarningResult(
      "With thinking on, the upstream returned no reasoning. That is expected only for a non-reasoning checkpoint.",
      REASONING_PARSER_FIX,
    );
  }
  return createFailedResult(
    "With thinking on, the upstream returned no reasoning, so reasoning may reach clients as content.",
    REASONING_PARSER_FIX,
  );
}
