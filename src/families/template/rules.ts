import type { Conversation, ToolCall } from "../../core/conversation.ts";
import type { Effort } from "../../core/effort.ts";
import type { JsonObject } from "../../core/json/value.ts";
import type { StartState } from "../../splitter/options.ts";

/** The variables that a family's Jinja templates expect, and how to interpret the rendered prompt. */
export interface TemplateRules {
  /** The channel in which the output starts, given the end of the prompt. Each span of client text is masked as `_`. */
  getStartChannel(prompt: string): StartState["channel"];
  /** Inserted before prefilled content that the template would leave inside the reasoning. */
  endReasoning?: string;
  /** Family-specific variables for thinking and effort. `thinking` and `enable_thinking` are always passed. */
  getVariables?(settings: { thinking: Conversation["thinking"]; effort: Effort }): JsonObject;
  /** The id that the model would have generated for the conversation's `callIndex`th call. Default: the client's id. */
  buildCallId?(call: ToolCall, callIndex: number): string;
  /** The assistant message fields from which templates read reasoning. Default: `reasoning_content` and `thinking`. */
  reasoningKeys?: string[];
  /** Pass call arguments as the original JSON text, if the template accepts both text and an object. */
  argumentsAsText?: boolean;
  /** Defaults for `bos_token` and `eos_token`, for a template supplied without its tokenizer config. */
  tokens?: { bos?: string; eos?: string };
}
