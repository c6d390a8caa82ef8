import { getAllTools, type ResponseFormat, type Tool } from "../../core/conversation.ts";
import type { JsonObject } from "../../core/json/value.ts";
import type { StartState } from "../../splitter/options.ts";
import type { PromptRequest } from "../family.ts";
import { buildStrictArguments, buildUnconstrainedArguments } from "./arguments.ts";
import { GrammarBudget } from "./budget.ts";
import {
  anyText,
  type Format,
  literal,
  oneOf,
  optional,
  regex,
  repeatWithSeparator,
  sequence,
  tag,
} from "./formats.ts";
import { buildJsonValue } from "./json-value.ts";
import { SchemaReader } from "./schema.ts";
import type { CallSyntax, Syntax } from "./syntax.ts";

/** The grammar includes the reasoning, so the cluster needs no reasoning parser to find where the answer starts. */
export function buildStructuralTag(syntax: Syntax, request: PromptRequest, start: StartState): JsonObject {
  return {
    type: "structural_tag",
    format: sequence([
      buildReasoningFormat(syntax, request, start),
      buildResponseFormat(syntax, request, isInAnswer(start)),
    ]),
  };
}

/** True if the prompt has already opened the answer, through a prefill or a forced end of reasoning. */
function isInAnswer({ channel, midText }: StartState): boolean {
  return channel === "content" && midText;
}

/** The newlines directly inside the reasoning tags are unconstrained. */
function buildReasoningFormat(
  { markers, reasoning: { open, close } }: Syntax,
  { thinking }: PromptRequest,
  start: StartState,
): Format {
  const buildSection = (opener: string): Format => tag(opener.trimEnd(), anyText(markers), close.trimStart());
  if (start.channel === "reasoning") return buildSection("");
  return open && thinking && !isInAnswer(start) ? optional(buildSection(open)) : literal("");
}

function buildResponseFormat(
  { markers, answer = {}, calls }: Syntax,
  request: PromptRequest,
  isAnswerOpen: boolean,
): Format {
  const { toolChoice, format, parallelCalls } = request;
  const tools = toolChoice.mode === "none" ? [] : getAllTools(request);
  const buildOpener = (text = ""): Format => literal(isAnswerOpen ? "" : text);
  const budget = new GrammarBudget();
  const content = format ? buildJsonContent(format, budget) : anyText(markers);
  const end = literal(answer.close ?? "");
  const answerFormat = sequence([buildOpener(answer.open), content, end]);
  if (!calls || tools.length === 0) return answerFormat;

  const { framing = "", preamble = {}, open = "", separator = "", close = "" } = calls;
  const call = buildCallFormat(calls, tools, budget);
  const allowsMultipleCalls = parallelCalls && toolChoice.mode !== "named";
  const block = sequence([
    literal(open),
    allowsMultipleCalls ? repeatWithSeparator(call, separator) : call,
    literal(close),
  ]);
  const endPreamble = literal(preamble.close?.trimStart() ?? "");
  // No content is allowed before a forced call, or the model could defer the call until it reaches `maxTokens`.
  const blockPrefix = sequence([isAnswerOpen ? endPreamble : literal(""), literal(framing)]);
  if (toolChoice.mode !== "auto") return sequence([blockPrefix, block]);
  if (format) return oneOf([answerFormat, sequence([blockPrefix, block])]);
  if (!preamble.open || isAnswerOpen) return sequence([content, oneOf([end, sequence([endPreamble, block])])]);
  return oneOf([
    answerFormat,
    sequence([optional(sequence([buildOpener(preamble.open), content, endPreamble])), block]),
  ]);
}

function buildJsonContent(format: ResponseFormat, budget: GrammarBudget): Format {
  budget.param = "response_format";
  const schema = format.type === "json_schema" ? format.schema : { type: "object" };
  return buildJsonValue(new SchemaReader(schema, budget).buildSelfContainedSchema(schema), budget);
}

/** Non-strict tools share one rule, so that the grammar of a large tool set compiles quickly. */
function buildCallFormat(
  { call, arguments: argumentSyntax }: CallSyntax,
  tools: Tool[],
  budget: GrammarBudget,
): Format {
  budget.param = "tools";
  const buildCall = (group: Tool[], body: Format): Format =>
    sequence([
      oneOf(group.map(({ name }) => literal(call.open(name)))),
      call.numberedFrom === undefined ? literal("") : regex(`${call.numberedFrom}|[1-9][0-9]*`),
      literal(call.beforeArguments),
      body,
      call.blank ? optional(literal(call.blank)) : literal(""),
    ]);
  const nonStrictTools = tools.filter((tool) => !tool.strict);
  const calls = tools
    .filter((tool) => tool.strict)
    .map((tool) => buildCall([tool], buildStrictArguments(argumentSyntax, budget, tool)));
  if (nonStrictTools.length > 0)
    calls.push(buildCall(nonStrictTools, buildUnconstrainedArguments(argumentSyntax, budget)));
  return tag("", oneOf(calls), call.close);
}
