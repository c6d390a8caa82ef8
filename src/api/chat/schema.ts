import * as z from "zod";
import { isJsonObject } from "../../core/json/value.ts";
import { choicesFields } from "../choices-request.ts";
import * as field from "../fields.ts";

const textPart = z.object({ type: z.literal("text"), text: z.string() });
const refusalPart = z.object({ type: z.literal("refusal"), refusal: z.string() });
const imagePart = z.object({
  type: z.literal("image_url"),
  image_url: z.preprocess(
    (value) => (typeof value === "string" ? { url: value } : value),
    z.object({ url: z.string() }),
  ),
});

const content = z.preprocess(
  field.normalizeContent,
  z.array(z.discriminatedUnion("type", [textPart, refusalPart, imagePart], "expected a text or image_url part")),
);

const buildToolSchema = (name: z.ZodString) =>
  z.preprocess(
    (value) => (isJsonObject(value) ? { ...value, declaration: value } : value),
    z.object({
      type: z.literal("function", "only function tools are supported"),
      function: z.object({
        name,
        description: z.string().nullish(),
        parameters: field.jsonObject.nullish(),
        strict: z.boolean().nullish(),
      }),
      declaration: field.jsonObject,
    }),
  );

const tool = buildToolSchema(field.toolName);

/** Tools on a system message are Moonshot's extension, so their names follow Moonshot's pattern. */
const messageTool = buildToolSchema(
  z
    .string()
    .regex(/^[A-Za-z_][\w-]{0,255}$/, field.abortWithError("expected a letter or _, then letters, digits, _ or -")),
);

const noTools = z.null("only a system message can declare tools").optional();
const name = z.string().nullish();

const toolCall = z.object({
  id: z.string().nullish(),
  function: z.object({ name: z.string(), arguments: z.union([z.string(), field.jsonObject]).nullish() }),
});

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.enum(["system", "developer"]), name, content, tools: z.array(messageTool).nullish() }),
    z.object({ role: z.literal("user"), name, content, tools: noTools }),
    z.object({ role: z.literal("tool"), name, content, tool_call_id: z.string(), tools: noTools }),
    z.object({
      role: z.literal("assistant"),
      name,
      content,
      reasoning_content: z.string().nullish(),
      reasoning: z.string().nullish(),
      tool_calls: z.array(toolCall).nullish(),
      prefix: z.boolean().nullish(),
      partial: z.boolean().nullish(),
      refusal: z.string().nullish(),
      function_call: z.null("use tool_calls instead").optional(),
      audio: z.null("audio input is not supported").optional(),
      tools: noTools,
    }),
  ],
  "expected system, developer, user, assistant or tool",
);

const namedTool = z.object({ type: z.literal("function"), function: z.object({ name: z.string() }) });

/** Some clients send 0 or -1 to mean "no budget". */
const thinkingBudget = field
  .numberField(z.int().min(-1))
  .transform((tokens) => (tokens > 0 ? tokens : undefined))
  .nullish();

const toolChoice = z.preprocess(
  (value) => (typeof value === "string" ? { type: value } : value),
  z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.enum(["auto", "required", "none"]) }),
      namedTool,
      z.object({
        type: z.literal("allowed_tools"),
        allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: z.array(namedTool) }),
      }),
    ],
    "expected auto, required, none, a function or allowed_tools",
  ),
);

const responseFormat = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["text", "json_object"]) }),
    z.object({
      type: z.literal("json_schema"),
      json_schema: z.object({
        name: z.string().min(1),
        description: z.string().nullish(),
        schema: field.jsonObject,
        strict: z.boolean().nullish(),
      }),
    }),
  ],
  "expected text, json_object or json_schema",
);

/** Rejects a field that is not supported and that would change the output if it were honored. */
const unsupported = (errorMessage: string) => z.never(errorMessage);

const optionalFields = z
  .object({
    ...choicesFields.shape,
    tools: z.array(tool),
    tool_choice: toolChoice,
    parallel_tool_calls: z.boolean(),
    response_format: responseFormat,
    continue_final_message: z.boolean(),

    reasoning_effort: field.effort,
    reasoning: z.object({ effort: field.effort.nullish(), max_tokens: thinkingBudget }),
    thinking: z.object({
      type: z.enum(["enabled", "adaptive", "disabled"]).nullish(),
      effort: field.effort.nullish(),
      budget_tokens: thinkingBudget,
    }),
    chat_template_kwargs: z.looseObject({
      thinking: z.boolean().nullish(),
      enable_thinking: z.boolean().nullish(),
      reasoning_effort: field.effort.nullish(),
      thinking_effort: field.effort.nullish(),
    }),

    max_completion_tokens: field.maxTokens,
    logprobs: z.boolean(),
    top_logprobs: field.topLogprobs,

    modalities: z.array(z.literal("text", "only text can be generated")),
    verbosity: field.verbosity,
    moderation: field.moderation,
    audio: unsupported("only text can be generated"),
    web_search_options: unsupported("web search is not supported"),
    functions: unsupported("use tools instead"),
    function_call: unsupported("use tool_choice instead"),
  })
  .partial();

/** Compiled at module load, the only time at which a Worker may generate code. */
export const chatRequest = z.compile(
  z.object({ model: z.string(), messages: z.array(message).min(1), ...optionalFields.shape }),
);

export type ChatRequest = z.output<typeof chatRequest>;
export type ChatMessage = z.output<typeof message>;
export type ChatTool = z.output<typeof tool>;
