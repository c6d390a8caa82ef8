/** Generates seeded requests. Most are typical, and each edge case occurs in a few of them. */
import type { Arbitrary } from "fast-check";
import * as fc from "fast-check";
import { ExactNumber, fromOrderedEntries, type Json, type JsonObject } from "../../../src/core/json/value.ts";
import { EXACT_STYLE, PYTHON_STYLE, writeJson } from "../../../src/core/json/write.ts";
import type { Family } from "../../../src/families/family.ts";
import type { Call, Message, Part, Request, Tool } from "./request.ts";

const pick = fc.constantFrom;
const arrayOf = <T>(item: Arbitrary<T>, minLength: number, maxLength: number): Arbitrary<T[]> =>
  fc.array(item, { minLength, maxLength });
const weighted = <A, B>(common: Arbitrary<A>, rare: Arbitrary<B>, weight: number): Arbitrary<A | B> =>
  fc.oneof({ arbitrary: common, weight }, { arbitrary: rare, weight: 1 });
const optional = <T>(value: Arbitrary<T>, weight: number): Arbitrary<T | undefined> =>
  weighted(pick(undefined), value, weight);

const WORDS = [
  "Oslo",
  "json",
  " ",
  "\n",
  "\n\n",
  "\t",
  "\r\n",
  "東京",
  "🙂",
  "é",
  'say "hi"',
  "a\\b",
  "x<y&z",
  "{0}",
  "$&",
];
const RARE_WORDS = ["\u0000", "\u001f", "\u007f", "\u0085", "\u00a0", "\u2028", "\ufeff", "&amp;", "</tool_result>"];
const CONTROL_TOKENS = ["</think>", "<｜User｜>", "｜DSML｜", "<|open|>", "<|end_of_msg|>"];
const words = arrayOf(weighted(pick(...WORDS), pick(...RARE_WORDS, ...CONTROL_TOKENS), 5), 1, 4).map((items) =>
  items.join(""),
);
const text = weighted(words, pick(""), 25);

export const HUGE_INTEGER = "123456789012345678901234567890";
const NUMBERS = ["0", "7", "-3", "1.0", "1.50", "0.1", "1e2", "2.5E+3", "-0.0", "9007199254740993", "0.0001", "1e15"];
const RARE_NUMBERS = ["1e-7", "0.00001", "1e16", "1.5e300", "-0", HUGE_INTEGER, "5e-324"];
const number = weighted(pick(...NUMBERS), pick(...RARE_NUMBERS), 30).map((literal) => new ExactNumber(literal));
const key = pick("city", "n", "Z", "a", "10", "2", "_id", "__proto__", "名", "🙂", "｜", 'q"&', "two words");

const objectWith = (value: Arbitrary<Json>, minLength: number): Arbitrary<JsonObject> =>
  fc.uniqueArray(fc.tuple(key, value), { minLength, maxLength: 3, selector: ([name]) => name }).map(fromOrderedEntries);
const scalar: Arbitrary<Json> = fc.oneof(text, number, pick(true, false, null));
const nested = (inner: Arbitrary<Json>): Arbitrary<Json> =>
  fc.oneof(scalar, arrayOf(inner, 0, 2), objectWith(inner, 0));
const value = nested(nested(scalar));

const property: Arbitrary<Json> = fc.oneof(
  words.map((description) => ({ type: "string", description })),
  number.map((defaultValue) => ({ type: "number", default: defaultValue })),
  value.map((example) => ({ examples: [example], type: ["array", "null"], items: { type: "integer" } })),
);
const schema = objectWith(property, 1).map(
  (properties): JsonObject => ({
    type: "object",
    properties,
    required: Object.keys(properties),
    additionalProperties: false,
  }),
);

function toolsArbitrary(...names: string[]): Arbitrary<Tool[]> {
  const tool = fc.record({
    parameters: weighted(schema, pick(undefined), 8),
    name: pick(...names),
    description: weighted(text, pick(undefined), 4),
    strict: optional(weighted(pick(false), pick(true), 2), 6),
  });
  return fc
    .uniqueArray(tool, { minLength: 1, maxLength: names.length, selector: ({ name }) => name })
    .map((items) => items.map((declared) => ({ type: "function", function: declared })));
}

const NAMES = ["get_weather", "read-file", "Search2"];
const callArguments = weighted(
  fc
    .tuple(objectWith(value, 1), pick(EXACT_STYLE, { ...PYTHON_STYLE, number: EXACT_STYLE.formatNumber }))
    .map((pair) => writeJson(...pair)),
  pick("{}", "{}", "", " ", '{"city": "Os', "[1]", '"{\\"n\\": 1}"', '{"n": 1, "a": 2, "n": 3}'),
  30,
);

function contentArbitrary(withImages: boolean): Arbitrary<Message["content"]> {
  const textPart = text.map((content): Part => ({ type: "text", text: content }));
  const image = fc
    .nat(999)
    .map((id): Part => ({ type: "image_url", image_url: { url: `data:image/png;base64,${btoa(`image ${id}`)}` } }));
  return weighted(text, arrayOf(withImages ? fc.oneof(textPart, image) : textPart, 1, 3), 3);
}

const name = optional(pick("ada", 'R&D "bot"', ""), 6);
const reasoning = weighted(text, pick(undefined), 6);

const system: Arbitrary<Message> = fc.record({
  role: weighted(pick("system" as const), pick("developer" as const), 12),
  content: contentArbitrary(false),
  name,
});
const assistantMessage: Arbitrary<Message> = fc.record({
  role: pick("assistant" as const),
  content: contentArbitrary(false),
  reasoning_content: reasoning,
  name,
});

/** Tool calls and their results, in any order. Occasionally a result is missing or has an unknown call id. */
function toolRoundArbitrary(withImages: boolean): Arbitrary<Message[]> {
  const exchange = fc.record({
    tool: pick(...NAMES),
    args: callArguments,
    result: contentArbitrary(withImages),
    resultOrder: fc.nat(9),
  });
  const anomalies = optional(pick("ids descend", "missing", "unknown"), 12);
  return fc
    .tuple(arrayOf(exchange, 1, 3), assistantMessage, fc.boolean(), anomalies)
    .map(([exchanges, message, omitsContent, anomaly]) => {
      const getCallId = (index: number): string => `call_${anomaly === "ids descend" ? 9 - index : index}`;
      const calls = exchanges.map(
        ({ tool, args }, index): Call => ({
          id: getCallId(index),
          type: "function",
          function: { name: tool, arguments: args },
        }),
      );
      const results = exchanges
        .map((entry, index) => ({ ...entry, id: anomaly === "unknown" && index === 0 ? "other" : getCallId(index) }))
        .sort((a, b) => a.resultOrder - b.resultOrder)
        .map(({ id, result }): Message => ({ role: "tool", tool_call_id: id, content: result }));
      const callMessage = { ...message, content: omitsContent ? null : message.content, tool_calls: calls };
      return [callMessage, ...results.slice(anomaly === "missing" ? 1 : 0)];
    });
}

function messagesArbitrary(withImages: boolean): Arbitrary<Message[]> {
  const user: Arbitrary<Message> = fc.record({
    role: pick("user" as const),
    content: contentArbitrary(withImages),
    name,
  });
  const step = fc.oneof(
    { arbitrary: fc.tuple(assistantMessage, user), weight: 4 },
    { arbitrary: toolRoundArbitrary(withImages), weight: 6 },
    { arbitrary: fc.tuple(user), weight: 2 },
    { arbitrary: fc.tuple(system), weight: 2 },
    { arbitrary: fc.tuple(assistantMessage), weight: 1 },
  );
  const declaration = toolsArbitrary("late_a", "late_b").map(
    (messageTools): Message => ({ role: "system", content: "", tools: messageTools }),
  );
  const prefill = fc
    .tuple(assistantMessage, text)
    .map(([message, prefix]): Message => ({ ...message, content: prefix, prefix: true }));
  return fc
    .tuple(
      arrayOf(system, 0, 2),
      weighted(user, assistantMessage, 30),
      optional(declaration, 25),
      arrayOf(step, 0, 4),
      optional(prefill, 10),
    )
    .map((groups) => groups.flat(2).filter((message) => message !== undefined));
}

const format: Arbitrary<Request["response_format"]> = fc.oneof(
  pick({ type: "text" as const }, { type: "json_object" as const }),
  schema.map((responseSchema) => ({
    type: "json_schema" as const,
    json_schema: { name: "reply", schema: responseSchema },
  })),
);

function requestArbitrary({ supportsImages, efforts }: Family): Arbitrary<Request> {
  const level = weighted(pick("none", "low", "high", "max"), pick("minimal", "medium", "xhigh"), 5);
  const effort = efforts.supportsNumbers ? weighted(level, fc.integer({ min: 1, max: 100 }), 10) : level;
  return fc
    .record({
      messages: messagesArbitrary(supportsImages),
      tools: weighted(toolsArbitrary(...NAMES), pick(undefined), 2),
      choice: optional(pick("auto", "none", "required", "named"), 3),
      response_format: optional(format, 3),
      thinking: optional(pick({ type: "enabled" as const }, { type: "disabled" as const }), 1),
      reasoning_effort: optional(effort, 1),
      chat_template_kwargs: optional(pick({ thinking_effort: null }), 60),
    })
    .map(({ choice, ...rest }): Request => {
      // A grammar cannot be enforced on a prefilled response.
      if (rest.messages.at(-1)?.prefix) return { ...rest, response_format: undefined };
      const last = rest.tools?.at(-1)?.function.name;
      if (!last) return rest;
      return { ...rest, tool_choice: choice === "named" ? { type: "function", function: { name: last } } : choice };
    });
}

export function generateConversations(family: Family, count: number): Promise<Request[]> {
  return fc.sample(requestArbitrary(family), { seed: 3, numRuns: count, plugins: [fc.unbiased()] });
}
