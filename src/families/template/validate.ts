import { TemplateRaisedError } from "../../jinja/globals.ts";
import type { Family } from "../family.ts";
import { FAMILIES } from "../registry.ts";
import { buildProbeCall, buildProbeRound, PROBE_USER_MESSAGE } from "./capabilities.ts";
import { loadTemplate } from "./load.ts";
import type { TemplateSource } from "./source.ts";

const PARAMETERS = { type: "object", properties: { city: { type: "string", description: "Where." } }, required: [] };
const TOOL = { type: "function", function: { name: "weather", description: "Forecasts.", parameters: PARAMETERS } };

/** For each family name, a function that returns an error message if a version's template (or lack of one) is invalid. */
export const TEMPLATE_VALIDATORS: ReadonlyMap<string, (source?: TemplateSource) => string | undefined> = new Map(
  Array.from(FAMILIES, ([name, family]) => [name, (source) => validateTemplate(name, family, source)]),
);

function validateTemplate(
  name: string,
  { template: rules, promptTokens }: Family,
  source?: TemplateSource,
): string | undefined {
  if (!rules) return source && `the ${name} family has a built-in prompt renderer and takes no template`;
  if (!source) return `the ${name} family needs the checkpoint's chat_template.jinja or tokenizer_config.json`;
  if (!source.jinja.includes("messages")) return "is not a chat template: it never reads `messages`";
  try {
    const { withoutTools, withTools } = loadTemplate(rules, promptTokens.specialTokenPattern, source);
    withoutTools.program({ messages: [PROBE_USER_MESSAGE], tools: null, add_generation_prompt: true });
    const toolRound = buildProbeRound([buildProbeCall("weather", withTools.capabilities.argumentsAsText ? "{}" : {})]);
    withTools.program({ messages: [PROBE_USER_MESSAGE, ...toolRound], tools: [TOOL], add_generation_prompt: true });
  } catch (error) {
    // A template may call `raise_exception` only because the probe conversation is too minimal.
    if (!(error instanceof TemplateRaisedError)) return `the template cannot be used: ${(error as Error).message}`;
  }
  return undefined;
}
