/** Generated conversations through real chat templates, byte for byte against Python's `transformers`. */
import { basename } from "node:path";
import { chatApi } from "../../../src/api/chat/api.ts";
import { readTemplateFile } from "../../../src/cli/config/template-file.ts";
import { GatewayError } from "../../../src/core/errors.ts";
import { parseJson } from "../../../src/core/json/parse.ts";
import { FAMILIES, getFamily } from "../../../src/families/registry.ts";
import { loadTemplate } from "../../../src/families/template/load.ts";
import { renderTemplate } from "../../../src/families/template/render.ts";
import type { TemplateRules } from "../../../src/families/template/rules.ts";
import { TEMPLATE_VALIDATORS } from "../../../src/families/template/validate.ts";
import { resolveReasoningEffort } from "../../../src/preprocessing/effort.ts";
import { generateConversations } from "../prompts/conversations.ts";
import { mapMessages, type Request, serializeJson } from "../prompts/request.ts";
import { runDriver } from "../python.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { normalizeRequest } from "./normalize.ts";
import { ENVIRONMENT, findTemplates, type TemplateFile, TRANSFORMERS } from "./sources.ts";

const CONVERSATION_COUNTS = { perFamily: 500, generic: 25 };
const TOKENS = { bosToken: "<bos>", eosToken: "<eos>" };
const HTML_ESCAPING_TEMPLATES = /functionary-medium-v3\.1/;
const reference = TRANSFORMERS.replace("==", " ");

interface Rendering {
  prompt?: string;
  error?: string;
}

interface Case {
  driverRequest: { file: string; request: string; variables: object; argumentsAsText: boolean };
  actual: Rendering;
  /** The prompt was split into segments, though the request contains no control token literal. */
  hasSpuriousSplit: boolean;
}

/** The request with the family's reasoning keys and tool call id format. */
function applyFamilyConventions(
  request: Request,
  { buildCallId, reasoningKeys = ["reasoning_content"] }: TemplateRules,
): Request {
  const ids = new Map<string | undefined, string>();
  let position = 0;
  return mapMessages(request, ({ reasoning_content: reasoning, ...message }) => ({
    ...message,
    ...Object.fromEntries(reasoningKeys.map((key) => [key, reasoning])),
    tool_call_id: ids.get(message.tool_call_id) ?? message.tool_call_id,
    tool_calls: message.tool_calls?.map((call) => {
      const id = buildCallId?.({ id: call.id, ...call.function }, position++) ?? call.id;
      ids.set(call.id, id);
      return { ...call, id };
    }),
  }));
}

async function buildCases({ family: name, file }: TemplateFile, requests: Request[]): Promise<Case[] | undefined> {
  const { template, promptTokens, efforts, thinksByDefault } = getFamily(name);
  const rules = template as TemplateRules;
  const source = { ...(await readTemplateFile(file)), ...TOKENS };
  const templateError = TEMPLATE_VALIDATORS.get(name)?.(source);
  if (templateError) return void console.error(`${basename(file)}: ${templateError}`);

  const { specialTokenPattern, withoutTools } = loadTemplate(rules, promptTokens.specialTokenPattern, source);
  return requests.map((generated) => {
    const request = normalizeRequest(generated, withoutTools.capabilities);
    const text = serializeJson({ model: "any", ...request });
    const { conversation } = chatApi.decode(parseJson(text));
    const { thinking } = conversation;
    const effort = resolveReasoningEffort(conversation.effort, efforts, "max");
    const tokens = { bos_token: TOKENS.bosToken, eos_token: TOKENS.eosToken };
    const driverRequest = {
      file,
      request: serializeJson(applyFamilyConventions(request, rules)),
      variables: { thinking, enable_thinking: thinking, ...tokens, ...rules.getVariables?.({ thinking, effort }) },
      argumentsAsText: withoutTools.capabilities.argumentsAsText,
    };
    const resolved = { thinking: thinking ?? thinksByDefault, effort, launchEfforts: false };
    try {
      const preprocessed = { ...conversation, ...resolved, template: { source, thinking, kwargs: {} } };
      const { segments } = renderTemplate(rules, promptTokens, preprocessed);
      return {
        driverRequest,
        actual: { prompt: segments.join("") },
        hasSpuriousSplit: segments.length > 1 && !specialTokenPattern.test(text),
      };
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      return { driverRequest, actual: { error: error.message }, hasSpuriousSplit: false };
    }
  });
}

function describeMismatch({ driverRequest, actual }: Case, expected: Rendering): string {
  const [actualText, expectedText] = [JSON.stringify(actual), JSON.stringify(expected)];
  let index = 0;
  while (index < actualText.length && actualText[index] === expectedText[index]) index++;
  const getExcerpt = (text: string): string => text.slice(Math.max(0, index - 50), index + 130);
  return `${basename(driverRequest.file)}\n  actual   ${getExcerpt(actualText)}\n  expected ${getExcerpt(expectedText)}`;
}

async function compareWithTransformers(check: string, cases: Case[]): Promise<ResultRow> {
  const driverRequests = cases.map(({ driverRequest }) => driverRequest);
  const responses = await runDriver<Rendering>(ENVIRONMENT, new URL("driver.py", import.meta.url), driverRequests);
  const counts = { same: 0, served: 0, rejected: 0, escaped: 0 };
  const mismatches = new Map<string, string>();
  for (const [index, testCase] of cases.entries()) {
    const { file } = testCase.driverRequest;
    const expected = responses[index] as Rendering;
    const isCrash = expected.error !== undefined && !expected.error.startsWith("TemplateError");
    if (testCase.hasSpuriousSplit) mismatches.set(file, `${basename(file)}: a control token of the template was split`);
    else if (testCase.actual.error && expected.error) counts.rejected++;
    else if (testCase.actual.prompt === expected.prompt) counts.same++;
    else if (expected.prompt?.includes("&#34;") && HTML_ESCAPING_TEMPLATES.test(file)) counts.escaped++;
    else if (isCrash) counts.served++;
    else mismatches.set(file, describeMismatch(testCase, expected));
  }
  for (const mismatch of mismatches.values()) console.error(mismatch);
  const reasons = [
    counts.rejected && `Both reject ${counts.rejected}.`,
    counts.served &&
      `Sluice serves ${counts.served} on which the template crashes in Python, as on a missing description.`,
    counts.escaped &&
      `In ${counts.escaped}, Python escapes as HTML the JSON that the template adds to a "safe" string.`,
  ];
  const note = mismatches.size === 0 && counts.same > 0 ? reasons.filter(Boolean).join(" ") : undefined;
  return { check, reference, passed: counts.same, total: cases.length, note };
}

export const suite: Suite = {
  async run() {
    const sources = await findTemplates();
    const rows: ResultRow[] = [];
    let acceptedCount = 0;
    for (const [name, family] of FAMILIES) {
      if (!family.template) continue;
      const count = name === "generic" ? CONVERSATION_COUNTS.generic : CONVERSATION_COUNTS.perFamily;
      const requests = await generateConversations(family, count);
      const familySources = sources.filter((source) => source.family === name);
      const cases = (await Promise.all(familySources.map((source) => buildCases(source, requests)))).filter(
        (templateCases) => !!templateCases,
      );
      acceptedCount += cases.length;
      rows.push(await compareWithTransformers(`${name}: the same bytes (templates: ${cases.length})`, cases.flat()));
    }
    const note = "A config that names one of the others is rejected, with the reason that is printed above.";
    return [
      ...rows,
      { check: "templates that are accepted", reference, passed: acceptedCount, total: sources.length, note },
    ];
  },
};
