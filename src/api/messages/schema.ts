import * as z from "zod";
import * as field from "../fields.ts";

const blocks = <Block extends z.ZodType>(block: Block) => z.preprocess(field.normalizeContent, z.array(block));

const text = z.object({ type: z.literal("text"), text: z.string() });

const image = z.object({
  type: z.literal("image"),
  source: z.discriminatedUnion(
    "type",
    [
      z.object({
        type: z.literal("base64"),
        media_type: z.string().regex(/^image\/[\w.+-]+$/, { abort: true }),
        data: z.string(),
      }),
      z.object({ type: z.literal("url"), url: z.string() }),
    ],
    "expected a base64 or url source",
  ),
});

const document = z.object({
  type: z.literal("document"),
  title: z.string().nullish(),
  context: z.string().nullish(),
  source: z.discriminatedUnion(
    "type",
    [
      z.object({ type: z.literal("text"), data: z.string() }),
      z.object({ type: z.literal("content"), content: blocks(z.discriminatedUnion("type", [text, image])) }),
    ],
    "PDFs and stored files are not supported: send the text",
  ),
});

const searchResult = z.object({
  type: z.literal("search_result"),
  title: z.string(),
  source: z.string(),
  content: z.array(text),
});

const contentBlock = z.discriminatedUnion("type", [text, image, document, searchResult]);

const toolReference = z.object({ type: z.literal("tool_reference"), tool_name: z.string() });

const UNSUPPORTED_DOCUMENT_SOURCE = {
  type: "text",
  data: "\nError: this model cannot read PDFs. Extract the file's text instead.",
} as const;

/**
 * Replaces an unreadable document in a tool result with an error text for the model. A 400 would end the agent's
 * session, because the result stays in its history.
 */
const toolResultDocument = document.extend({
  source: z.union([
    document.shape.source,
    z.object({ type: z.enum(["base64", "url", "file"]) }).transform(() => UNSUPPORTED_DOCUMENT_SOURCE),
  ]),
});

const toolResult = z.object({
  type: z.literal("tool_result"),
  tool_use_id: z.string(),
  is_error: z.boolean().nullish(),
  content: blocks(
    z.discriminatedUnion(
      "type",
      [text, image, toolResultDocument, searchResult, toolReference],
      "expected a text, image, document, search_result or tool_reference block",
    ),
  ),
});

const userBlock = z.discriminatedUnion(
  "type",
  [...contentBlock.options, toolResult],
  "expected a text, image, document, search_result or tool_result block",
);

/** Blocks that only another provider can produce or read. They are accepted and ignored. */
const ignoredBlock = z.object({
  type: z.enum([
    "redacted_thinking",
    "server_tool_use",
    "web_search_tool_result",
    "web_fetch_tool_result",
    "code_execution_tool_result",
    "bash_code_execution_tool_result",
    "text_editor_code_execution_tool_result",
    "tool_search_tool_result",
    "advisor_tool_result",
    "mcp_tool_use",
    "mcp_tool_result",
    "mcp_tool_listing",
    "fallback",
  ]),
});

const assistantBlock = z.discriminatedUnion(
  "type",
  [
    text,
    z.object({ type: z.literal("thinking"), thinking: z.string().nullish(), signature: z.string().nullish() }),
    z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: field.jsonObject }),
    ignoredBlock,
  ],
  "expected a text, thinking or tool_use block",
);

/** The client runs these, but their schemas are built into Anthropic's models and are never sent. */
const BUILT_IN_TOOL = /^(?:bash|text_editor|computer|browser|memory)_/;

const tool = z
  .object({
    type: z
      .string()
      .refine(
        (type) => !BUILT_IN_TOOL.test(type),
        field.abortWithError("built-in tool types are not supported: declare it with input_schema"),
      )
      .nullish(),
    name: field.toolName.optional(),
    description: z.string().nullish(),
    input_schema: field.jsonObject.nullish(),
    input_examples: z.array(field.jsonObject).nullish(),
    strict: z.boolean().nullish(),
    defer_loading: z.boolean().nullish(),
  })
  .refine(({ type }) => type !== "function", {
    path: ["type"],
    ...field.abortWithError("expected a tool with name and input_schema"),
  })
  .refine(({ type, name }) => name || (type ?? "custom") !== "custom", {
    path: ["name"],
    ...field.abortWithError("expected a name"),
  });

const namedTool = z.object({ type: z.literal("tool_reference"), name: z.string() });
const hostedTool = z.object({ type: z.enum(["mcp_tool_reference", "mcp_toolset_reference"]) });
const definedTool = z.object({ type: z.literal("tool_definition"), definition: tool });

const toolChange = z.object({
  type: z.enum(["tool_addition", "tool_removal"]),
  tool: z.discriminatedUnion("type", [namedTool, definedTool, hostedTool]),
});

const message = z.discriminatedUnion(
  "role",
  [
    z.object({ role: z.literal("user"), content: blocks(userBlock) }),
    z.object({ role: z.literal("assistant"), content: blocks(assistantBlock) }),
    z.object({
      role: z.literal("system"),
      content: blocks(
        z.discriminatedUnion("type", [text, toolChange], "expected a text, tool_addition or tool_removal block"),
      ),
      clear_at: z.enum(["next_user_message", "never"]).nullish(),
      output_config: z.object({ effort: field.effort.nullish() }).nullish(),
    }),
  ],
  "expected user, assistant or system",
);

const parallelToolUseField = { disable_parallel_tool_use: z.boolean().nullish() };

const toolChoice = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["auto", "any", "none"]), ...parallelToolUseField }),
    z.object({ type: z.literal("tool"), name: z.string(), ...parallelToolUseField }),
  ],
  "expected auto, any, none or tool",
);

const format = z.object({ type: z.literal("json_schema"), schema: field.jsonObject });

const optionalFields = z
  .object({
    stream: z.boolean(),
    system: blocks(text),
    tools: z.array(tool),
    tool_choice: toolChoice,
    thinking: z.object({
      type: z.enum(["enabled", "adaptive", "between_tools", "disabled"]),
      budget_tokens: field.maxTokens.nullish(),
      display: z.string().nullish(),
    }),
    output_config: z.object({ effort: field.effort.nullish(), format: format.nullish() }),
    output_format: format,
    max_tokens: field.maxTokens,
    temperature: field.temperature,
    top_p: field.topP,
    top_k: field.topK,
    stop_sequences: field.stopStrings,
    metadata: z.object({ user_id: z.string().max(512).nullish() }),

    thread: z.object({ type: z.literal("create", "threads are not stored: send the whole conversation in messages") }),
    compaction: z.never("compaction is not supported: ask the model for a summary"),
    inference_geo: z.literal(
      "global",
      "only global is supported: your account's regions determine where a request runs",
    ),
  })
  .partial();

/** Compiled at module load, the only time at which a Worker may generate code. */
export const messagesRequest = z.compile(
  z.object({ model: z.string(), messages: z.array(message).min(1), ...optionalFields.shape }),
);

export type MessagesRequest = z.output<typeof messagesRequest>;
export type Content<Role> = Extract<z.output<typeof message>, { role: Role }>["content"];
export type ContentBlock = z.output<typeof contentBlock>;
export type ResultBlock = z.output<typeof toolResult>;
export type ToolChange = z.output<typeof toolChange>;
export type MessagesTool = z.output<typeof tool>;
