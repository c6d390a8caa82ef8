/** DeepSeek's own request library, called directly and as SGLang calls it. */

import { parseJson, tryParseJson } from "../../../src/core/json/parse.ts";
import { isJsonObject } from "../../../src/core/json/value.ts";
import { SGLANG_VERSION } from "../wire/sglang.ts";
import { HUGE_INTEGER } from "./conversations.ts";
import { DEEPSEEK_ENCODERS } from "./environments.ts";
import { type Difference, developerAsSystem, namedToolOnly, PLACEHOLDER, type Reference } from "./reference.ts";
import { isThinkingEnabled, type Message, mapArguments, mapMessages, type Request, serializeJson } from "./request.ts";

export const messageToolsMerged: Difference = {
  reason: "tools declared in a message are listed with the others",
  transformRequest(request) {
    const messageTools = request.messages.flatMap((message) => message.tools ?? []);
    if (messageTools.length === 0) return request;
    const messages = request.messages.filter((message) => !message.tools);
    return { ...request, messages, tools: [...(request.tools ?? []), ...messageTools] };
  },
};

export const argumentsAsObject: Difference = {
  reason: "arguments that are not a JSON object become one string, and an object that was encoded twice is decoded",
  transformRequest: (request) =>
    mapArguments(request, (text) => {
      const parsed = tryParseJson(text);
      if (isJsonObject(parsed)) return text;
      return typeof parsed === "string" ? parsed : JSON.stringify({ arguments: text });
    }),
};

const callOrderPreserved: Difference = {
  reason: "calls keep the order in which the model made them, where the recipe sorts them by id",
  transformRequest(request) {
    let ids: string[] = [];
    const renumberId = (id: string): string => (ids.includes(id) ? `call_${ids.indexOf(id)}` : id);
    return mapMessages(request, (message) => {
      const { tool_calls: calls, tool_call_id: resultId } = message;
      if (calls) ids = calls.map(({ id }) => id);
      const tool_calls = calls?.map((call) => ({ ...call, id: renumberId(call.id) }));
      return { ...message, tool_calls, tool_call_id: resultId && renumberId(resultId) };
    });
  },
};

const pythonNumbers: Difference = {
  reason:
    "`-0`, `1e-7` and integers past 64 bits are formatted as in Python, in which the checkpoints' encoders are written",
  transformRequest: (request) =>
    parseJson(serializeJson(request).replace(/(?<=[:,[] ?)-0(?=[,}\]])/g, "0")) as unknown as Request,
  transformPrompt: (prompt) =>
    prompt
      .replace(/(?<=\de-)(?=\d\b)/g, "0")
      .replace(/(?<=\de)(?=\d)/g, "+")
      .replaceAll("0.00001", "1e-05")
      .replaceAll(String(Number(HUGE_INTEGER)), HUGE_INTEGER),
};

function preserveEmptyMessages(roles: Message["role"][]): Difference {
  const isEmpty = ({ role, content, prefix }: Message): boolean => {
    const texts = Array.isArray(content) ? content.map((part) => part.type !== "text" || part.text) : [content];
    return roles.includes(role) && !prefix && texts.length === 1 && texts[0] === "";
  };
  return {
    reason: `an empty ${roles.join(" or ")} message is preserved, as in the checkpoint's encoder`,
    transformRequest: (request) =>
      mapMessages(request, (message) => (isEmpty(message) ? { ...message, content: PLACEHOLDER } : message)),
    transformPrompt: (prompt) => prompt.replaceAll(PLACEHOLDER, ""),
  };
}

const knownErrors: RegExp[] = [
  /Function call should not be used with prefix/,
  /Prompt must contain the word 'json'/,
  /must be followed by tool messages/,
  /integer is outside the JSON number range/,
];

const commonDifferences: Difference[] = [
  callOrderPreserved,
  pythonNumbers,
  namedToolOnly,
  messageToolsMerged,
  argumentsAsObject,
  {
    reason: "a call with no arguments has a blank line, as in the checkpoints' encoders",
    transformPrompt: (prompt) => prompt.replace(/(?<=invoke name="[^"]+">\n)(?=<\/｜DSML｜ ?invoke>)/g, "\n"),
  },
  {
    reason: "a strict schema is shown as it was sent",
    transformRequest: (request) => ({
      ...request,
      tools: request.tools?.map((tool) =>
        tool.function.strict ? { ...tool, function: { ...tool.function, strict: false } } : tool,
      ),
    }),
  },
];

const forcedByGrammar: Difference = {
  reason: "a grammar forces a call, as in SGLang, instead of a prefilled opening tag",
  transformRequest: (request) =>
    request.tool_choice && request.tool_choice !== "none" ? { ...request, tool_choice: "auto" } : request,
};

function buildReferences(model: string, spec: string, extraDifference: Difference): Reference[] {
  const differences = [developerAsSystem, ...commonDifferences, extraDifference];
  const direct: Reference = {
    label: "deepseek-recipe 0.2.0",
    environment: DEEPSEEK_ENCODERS,
    buildDriverRequest: (request) => ({ encoder: "render_recipe", spec, body: serializeJson({ model, ...request }) }),
    differences: [...differences, forcedByGrammar],
    // Its request type has no numeric effort.
    knownErrors: [...knownErrors, /invalid type: integer/],
  };
  const throughSglang: Reference = {
    label: `sglang ${SGLANG_VERSION}, over sgl-deepseek-recipe`,
    buildDriverRequest({ reasoning_effort: effort, ...request }) {
      const namedEffort = typeof effort === "string" && effort !== "none" ? effort : undefined;
      const body = {
        ...request,
        thinking: isThinkingEnabled({ ...request, reasoning_effort: effort }, false),
        reasoning_effort: namedEffort,
      };
      return { encoder: "render_sglang_recipe", spec, body, budget: typeof effort === "number" ? effort : null };
    },
    differences,
    knownErrors,
  };
  return [direct, throughSglang];
}

export const deepseekV4: Reference[] = buildReferences("DeepSeek-V4-Pro", "dsv4", preserveEmptyMessages(["user"]));
export const deepseekV41: Reference[] = buildReferences(
  "DeepSeek-V4.1-Flash",
  "dsv41",
  preserveEmptyMessages(["user", "system"]),
);
