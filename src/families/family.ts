import type { Conversation, Sampling, ToolCall } from "../core/conversation.ts";
import type { Effort, EffortLevel } from "../core/effort.ts";
import type { JsonObject } from "../core/json/value.ts";
import type { Dialect } from "../splitter/dialect.ts";
import type { SplitOptions, StartState } from "../splitter/options.ts";
import type { PromptTokens } from "./prompt-tokens.ts";
import type { TemplateRules } from "./template/rules.ts";
import type { TemplateSource } from "./template/source.ts";

export type { SplitOptions };

/** The prompt format, output format, grammars and defaults of one line of models. */
export interface Family {
  /** The values of `model_type` in its checkpoints' config.json. Some builds report the older type whose code they run. */
  modelTypes: string[];
  dialect: Dialect;
  promptTokens: PromptTokens;
  thinksByDefault: boolean;
  supportsImages: boolean;
  supportsTools: boolean;
  efforts: EffortScale;
  /** Set if prompts are rendered by the checkpoint's Jinja template, which each version must then supply. */
  template?: TemplateRules;
  /** End-of-turn token ids that a cluster may not be configured to stop on. */
  stopTokenIds?: number[];
  /** The raw text that closes the reasoning and opens the answer. */
  endReasoning: string;
  /** The vendor API's defaults for sampling parameters that the request omits. */
  getDefaultSampling(request: PromptRequest): Required<Pick<Sampling, "maxTokens" | "temperature" | "topP">>;
  /** Throws a 400 for parameters that the vendor's API rejects. Called only for a version with `strict`. */
  validateVendorParams?(conversation: Conversation, thinking: boolean): void;
  renderPrompt(request: PromptRequest): Prompt;
  /** Builds an xgrammar structural tag for the whole output from `start` on. Called only for a constrained request. */
  buildGrammar(request: PromptRequest, start: StartState): JsonObject;
  /** The raw text that the model would generate for `output`, without the end-of-turn token. */
  renderAssistantOutput(output: AssistantOutput, thinking: boolean): string;
}

export interface EffortScale {
  /** Maps each requested level to a level that the model supports. */
  levels: Record<EffortLevel, EffortLevel>;
  defaultLevel: EffortLevel;
  supportsNumbers: boolean;
}

/** A conversation with thinking and effort resolved, and with blocked tools removed. */
export interface PromptRequest
  extends Pick<Conversation, "messages" | "prefill" | "tools" | "toolChoice" | "parallelCalls" | "format"> {
  thinking: boolean;
  /** One of the family's supported levels, or a number if `efforts.supportsNumbers` is set. */
  effort: Effort;
  /** The checkpoint was trained only on the effort instructions of its family's first release (`efforts: launch`). */
  launchEfforts: boolean;
  /** Set for a template family. `thinking` is undefined if unspecified, so that the template's default applies. */
  template?: { source: TemplateSource; thinking: boolean | undefined; kwargs: JsonObject };
}

export interface Prompt {
  /**
   * The prompt, split inside each special-token literal in untrusted text. Tokenizing the segments separately keeps
   * those literals as plain text. Almost every prompt has one segment.
   */
  segments: string[];
  /** The URL of each image, in the order of their placeholders. */
  images: string[];
  start: StartState;
}

export interface AssistantOutput {
  reasoning: string;
  content: string;
  calls: Pick<ToolCall, "name" | "arguments">[];
}
