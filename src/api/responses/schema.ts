import * as z from "zod";
import { isJsonObject } from "../../core/json/value.ts";
import * as field from "../fields.ts";

const NOT_STORED_MESSAGE = "nothing is stored, so send the whole conversation in input, with store: false";

const part = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["input_text", "output_text", "text"]), text: z.string() }),
    z.object({ type: z.literal("refusal"), refusal: z.string() }),
    z.object({ type: z.literal("input_image"), image_url: z.string("expected a URL; files are not stored") }),
  ],
  "expected an input_text, output_text or input_image part",
);

const content = z.preprocess(field.normalizeContent, z.array(part));

const callable = { name: field.toolName, description: z.string().nullish() };

const functionTool = z.object({
  type: z.literal("function"),
  ...callable,
  parameters: field.jsonObject.nullish(),
  strict: z.boolean().nullish(),
});

const customTool = z.object({
  type: z.literal("custom"),
  ...callable,
  format: z
    .discriminatedUnion("type", [
      z.object({ type: z.literal("text") }),
      z.object({ type: z.literal("grammar"), syntax: z.enum(["lark", "regex"]), definition: z.string() }),
    ])
    .nullish(),
});

const namespace = z.object({
  type: z.literal("namespace"),
  ...callable,
  tools: z.array(z.discriminatedUnion("type", [functionTool, customTool], "expected a function or custom tool")),
});

/**
 * Maps a built-in tool to null. OpenAI keeps adding types, so they are recognized by the absence of `name`; a named
 * tool with a misspelled `type` is still an error.
 */
const mapBuiltInToNull = (value: unknown): unknown =>
  isJsonObject(value) && typeof value.type === "string" && !("name" in value) && !NAMED_TYPES.includes(value.type)
    ? null
    : value;

const NAMED_TYPES = ["function", "custom", "namespace"];

const tool = z.preprocess(
  mapBuiltInToNull,
  z
    .discriminatedUnion("type", [functionTool, customTool, namespace], "expected function, custom or namespace")
    .nullable(),
);

const qualifiedName = { name: z.string(), namespace: z.string().nullish() };
const texts = z.array(z.object({ text: z.string() })).nullish();

/** Items that another provider's built-in tools produced. Like those tools, they are omitted from the prompt. */
const hostedToolItemType = z.enum([
  "web_search_call",
  "file_search_call",
  "code_interpreter_call",
  "image_generation_call",
  "mcp_list_tools",
  "mcp_call",
]);

const item = z.discriminatedUnion(
  "type",
  [
    z.object({
      type: z.literal("message").optional(),
      role: z.enum(["system", "developer", "user", "assistant"]),
      content,
    }),
    z.object({ type: z.literal("reasoning"), content: texts, summary: texts, encrypted_content: z.string().nullish() }),
    z.object({
      type: z.literal("function_call"),
      call_id: z.string(),
      ...qualifiedName,
      arguments: z.string().nullish(),
    }),
    z.object({ type: z.literal("custom_tool_call"), call_id: z.string(), ...qualifiedName, input: z.string() }),
    z.object({
      type: z.enum(["function_call_output", "custom_tool_call_output"]),
      call_id: z.string(),
      output: content,
    }),
    z.object({ type: z.literal("additional_tools"), tools: z.array(tool) }),
    z.object({ type: z.literal("item_reference"), id: z.never(NOT_STORED_MESSAGE) }),
    z.object({ type: hostedToolItemType }),
  ],
  "expected message, reasoning, additional_tools, or a function or custom tool's call or output",
);

const input = z.preprocess(
  (value) => (typeof value === "string" ? [{ role: "user", content: value }] : value),
  z.array(item, "expected a string or an array of items").min(1),
);

const namedTool = z.object({ type: z.enum(["function", "custom"]), ...qualifiedName });

const toolChoice = z.preprocess(
  (value) => (typeof value === "string" ? { type: value } : value),
  z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.enum(["auto", "required", "none"]) }),
      namedTool,
      z.object({
        type: z.literal("allowed_tools"),
        mode: z.enum(["auto", "required"]),
        tools: z.array(z.preprocess(mapBuiltInToNull, namedTool.nullable())),
      }),
    ],
    "expected auto, required, none, a function, a custom tool or allowed_tools; built-in tools are not supported",
  ),
);

const format = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["text", "json_object"]) }),
    z.object({
      type: z.literal("json_schema"),
      name: z.string().min(1).max(256),
      description: z.string().nullish(),
      schema: field.jsonObject,
      strict: z.boolean().nullish(),
    }),
  ],
  "expected text, json_object or json_schema",
);

const metadata = z
  .record(z.string().max(64), z.string().max(512))
  .refine((pairs) => Object.keys(pairs).length <= 16, "expected at most 16 pairs");

const optionalFields = z
  .object({
    instructions: z.string(),
    stream: z.boolean(),
    include: z.array(z.string()),
    tools: z.array(tool),
    tool_choice: toolChoice,
    parallel_tool_calls: z.boolean(),
    text: z.object({ format: format.nullish(), verbosity: field.verbosity.nullish() }),
    reasoning: z.object({
      effort: field.effort.nullish(),
      mode: z.literal("standard", "only standard is supported").nullish(),
    }),

    max_output_tokens: field.maxTokens,
    temperature: field.temperature,
    top_p: field.topP,
    top_logprobs: field.topLogprobs,
    user_id: z.string().max(512),
    prompt_cache_key: z.string(),
    metadata,

    moderation: field.moderation,
    previous_response_id: z.never(NOT_STORED_MESSAGE),
    conversation: z.never(NOT_STORED_MESSAGE),
    prompt: z.never("prompts are not stored, so send instructions"),
    background: z.literal(false, "responses are not stored, so none can run in the background"),
    truncation: z.literal("disabled", "only disabled is supported"),
    context_management: z.array(z.unknown()).max(0, "compaction is not supported"),
  })
  .partial();

/** Compiled at module load, the only time at which a Worker may generate code. */
export const responsesRequest = z.compile(z.object({ model: z.string(), ...optionalFields.shape, input }));

export type ResponsesRequest = z.output<typeof responsesRequest>;
export type InputItem = z.output<typeof item>;
export type InputPart = z.output<typeof part>;
export type RequestTool = z.output<typeof tool>;
export type CallableTool = z.output<typeof functionTool | typeof customTool>;
