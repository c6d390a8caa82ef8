// Generates JSON bodies by mutating valid requests that cover most of each API. No URL in them can be fetched.
import * as fc from "fast-check";
import type { Json, JsonObject } from "../../../src/core/json/value.ts";
import { writeJson } from "../../../src/core/json/write.ts";
import { schemaArbitrary } from "./schemas.ts";
import { addMutations } from "./values.ts";

type Fields = Record<string, Json[]>;

const IMAGE = "data:image/png;base64,AAAA";
const ARGUMENTS = '{"a": "x", "b": [1.0]}';

interface RequestSpec {
  /** The conversation's field name, its first message, and the message sequences that can follow. */
  history: [field: string, firstMessage: Json, continuations: Json[][]];
  buildRequiredFields(parameters: JsonObject, strict: boolean): JsonObject;
  /** Each optional field, with its candidate values. */
  buildOptionalFields(format: JsonObject): Fields;
}

const chat: RequestSpec = {
  history: [
    "messages",
    { role: "user", content: "Hi" },
    [
      [{ role: "system", name: "s", content: [{ type: "text", text: "Be brief." }] }],
      [{ role: "system", content: "", tools: [{ type: "function", function: { name: "late" } }] }],
      [{ role: "user", content: [{ type: "image_url", image_url: { url: IMAGE } }] }],
      [
        { role: "assistant", content: "Yes", reasoning_content: "Hm" },
        { role: "user", name: "u", content: [{ type: "text", text: "Go on" }] },
      ],
      [
        { role: "assistant", tool_calls: [{ id: "c1", function: { name: "f", arguments: ARGUMENTS } }] },
        { role: "tool", tool_call_id: "c1", content: "42" },
      ],
      [{ role: "assistant", content: "So", reasoning_content: "Hm", prefix: true }],
    ],
  ],
  buildRequiredFields: (parameters, strict) => ({
    tools: [{ type: "function", function: { name: "f", description: "Does.", parameters, strict } }],
  }),
  buildOptionalFields: (format) => ({
    tool_choice: [
      ...["required", "none"],
      { type: "function", function: { name: "f" } },
      {
        type: "allowed_tools",
        allowed_tools: { mode: "auto", tools: [{ type: "function", function: { name: "f" } }] },
      },
    ],
    parallel_tool_calls: [false],
    response_format: [{ type: "json_object" }, { type: "json_schema", json_schema: { name: "r", schema: format } }],
    reasoning_effort: ["none", "high"],
    thinking: [{ type: "enabled", budget_tokens: 5 }],
    chat_template_kwargs: [{ thinking: true, extra: 1 }],
    stream_options: [{ include_usage: true }],
    max_tokens: [50],
    seed: [1],
    n: [2],
    stop: ["x", ["a", "\n"]],
    logit_bias: [{ 7: 1 }],
    logprobs: [true],
    user_id: ["u"],
    prompt_cache_key: ["k"],
  }),
};

const responses: RequestSpec = {
  history: [
    "input",
    { role: "user", content: "Hi" },
    [
      [{ type: "message", role: "developer", content: [{ type: "input_text", text: "Be brief." }] }],
      [{ type: "additional_tools", tools: [{ type: "function", name: "late" }] }],
      [{ role: "user", content: [{ type: "input_image", image_url: IMAGE }] }],
      [
        { type: "reasoning", content: [{ text: "Hm" }], summary: [], encrypted_content: "other" },
        { role: "assistant", content: [{ type: "output_text", text: "Yes" }] },
        { role: "user", content: "Go on" },
      ],
      [
        { type: "function_call", call_id: "c1", name: "f", arguments: ARGUMENTS },
        { type: "function_call_output", call_id: "c1", output: "42" },
      ],
      [
        { type: "custom_tool_call", call_id: "c2", name: "g", namespace: "space", input: "text" },
        { type: "custom_tool_call_output", call_id: "c2", output: [{ type: "input_text", text: "Done" }] },
      ],
    ],
  ],
  buildRequiredFields: (parameters, strict) => ({
    tools: [
      { type: "function", name: "f", description: "Does.", parameters, strict },
      { type: "namespace", name: "space", tools: [{ type: "custom", name: "g", format: { type: "text" } }] },
      { type: "custom", name: "h", format: { type: "grammar", syntax: "regex", definition: "a+" } },
      { type: "web_search" },
    ],
  }),
  buildOptionalFields: (format) => ({
    instructions: ["Be brief."],
    tool_choice: [
      ...["required", "none"],
      { type: "function", name: "f" },
      { type: "allowed_tools", mode: "required", tools: [{ type: "custom", name: "h" }] },
    ],
    parallel_tool_calls: [false],
    text: [{ format: { type: "json_object" } }, { format: { type: "json_schema", name: "r", schema: format } }],
    reasoning: [{ effort: "none" }, { effort: "high" }],
    include: [["reasoning.encrypted_content"], ["message.output_text.logprobs"]],
    max_output_tokens: [50],
    temperature: [1],
    metadata: [{ key: "value" }],
  }),
};

const text = { type: "text", text: "Words" };
const buildUserMessage = (...content: Json[]) => ({ role: "user", content });

const messages: RequestSpec = {
  history: [
    "messages",
    { role: "user", content: "Hi" },
    [
      [buildUserMessage({ type: "document", title: "T", context: "C", source: { type: "content", content: [text] } })],
      [buildUserMessage({ type: "search_result", title: "T", source: "S", content: [text] })],
      [buildUserMessage({ type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } })],
      [{ role: "system", content: [{ type: "tool_addition", tool: { type: "tool_reference", name: "late" } }] }],
      [
        { role: "assistant", content: [{ type: "thinking", thinking: "Hm", signature: "other" }, text] },
        buildUserMessage(text),
      ],
      [
        { role: "assistant", content: [{ type: "tool_use", id: "c1", name: "f", input: { a: "x", b: [1] } }] },
        buildUserMessage({
          type: "tool_result",
          tool_use_id: "c1",
          content: [text, { type: "tool_reference", tool_name: "late" }],
        }),
      ],
      [{ role: "assistant", content: "So" }],
    ],
  ],
  buildRequiredFields: (input_schema, strict) => ({
    max_tokens: 200,
    tools: [
      { name: "f", description: "Does.", input_schema, strict, input_examples: [{ a: 1 }] },
      { name: "late", input_schema: { type: "object" }, defer_loading: true },
    ],
  }),
  buildOptionalFields: (format) => ({
    system: ["Be brief.", [text]],
    tool_choice: [{ type: "any", disable_parallel_tool_use: true }, { type: "none" }, { type: "tool", name: "f" }],
    output_config: [{ effort: "high" }, { format: { type: "json_schema", schema: format } }],
    thinking: [{ type: "enabled", budget_tokens: 5 }, { type: "adaptive", display: "omitted" }, { type: "disabled" }],
    stop_sequences: [["a"]],
    top_k: [5],
    metadata: [{ user_id: "u" }],
  }),
};

const REQUEST_SPECS = { chat, responses, messages };

export type ApiName = keyof typeof REQUEST_SPECS;

export function buildRequestArbitrary(api: ApiName, model: fc.Arbitrary<string>): fc.Arbitrary<string> {
  const { history, buildRequiredFields, buildOptionalFields } = REQUEST_SPECS[api];
  const [field, firstMessage, continuations] = history;
  const valid = fc
    .record({
      model,
      stream: fc.boolean(),
      strict: fc.boolean(),
      parameters: schemaArbitrary,
      turns: fc.array(fc.constantFrom(...continuations), { maxLength: 3 }),
      rolls: fc.array(fc.noBias(fc.nat(999)), { minLength: 20, maxLength: 20 }),
    })
    .map(({ strict, parameters, turns, rolls, ...common }): Json => {
      const optionalEntries = Object.entries(buildOptionalFields(parameters)).flatMap(([name, values], index) => {
        const value = values[(rolls[index] as number) % (3 * values.length)];
        return value === undefined ? [] : [[name, value]];
      });
      return {
        ...common,
        [field]: [firstMessage, ...turns.flat()],
        ...buildRequiredFields(parameters, strict),
        ...Object.fromEntries(optionalEntries),
      };
    });
  return addMutations(valid).map((body) => writeJson(body));
}
