// `sluice-gateway/models`: the gateway's prompts, grammars and splitter, for any JavaScript runtime. It does no I/O.

import { decodeChat } from "./api/chat/decode.ts";
import { chatRequest } from "./api/chat/schema.ts";
import { parseRequest } from "./api/fields.ts";
import type { Conversation, Sampling } from "./core/conversation.ts";
import { createBadRequestError } from "./core/errors.ts";
import type { Event } from "./core/events.ts";
import { parseJson } from "./core/json/parse.ts";
import { isJsonObject, type Json } from "./core/json/value.ts";
import { FAMILIES } from "./families/registry.ts";
import type { TemplateSource } from "./families/template/source.ts";
import { TEMPLATE_VALIDATORS } from "./families/template/validate.ts";
import { type PreprocessingOptions, preprocessRequest } from "./preprocessing/preprocess.ts";
import type { ParseError } from "./splitter/event-sink.ts";
import { Splitter as DialectSplitter } from "./splitter/splitter.ts";

export { GatewayError } from "./core/errors.ts";
export type { Event, ParseError as Fault, Sampling, TemplateSource };

/** These options have the same meaning as in a version of the gateway's config. */
export interface ModelOptions {
  family: string;
  template?: TemplateSource;
  templateKwargs?: string[];
  thinking?: boolean;
  efforts?: "launch";
}

/** The body of a Chat Completions request. `prepare` validates its other fields. */
export interface ChatRequest {
  messages: readonly object[];
}

export interface Model {
  /** Throws a `GatewayError` if the gateway would reject `request`. JSON text preserves number literals such as `1.0`. */
  prepare<Request extends ChatRequest>(request: Request | string): Generation;
}

/** The inputs for an inference engine, and the parser for its output. */
export interface Generation {
  /** For an engine that takes text. U+2060 is inserted into each special-token literal in the request. */
  prompt: string;
  /** For an engine that takes token ids: the prompt, split inside those literals. Tokenize each piece separately. */
  pieces: string[];
  /** The `data:` or `https:` URL of each image, not fetched, in the order of their placeholders. */
  images: string[];
  /** An xgrammar structural tag as JSON text, if the request constrains the output. */
  grammar: string | undefined;
  sampling: Sampling;
  stopTokenIds: number[];
  /** Creates a streaming parser. `emit` is called from within `push` and `finish`. */
  splitter(emit: (event: Event) => void): Splitter;
  /** Parses a complete output. */
  split(output: string, reason?: "stop" | "length"): Event[];
}

export interface Splitter {
  /** Appends a chunk of raw output, special tokens included. Chunk boundaries may fall anywhere. */
  push(text: string): void;
  finish(reason: "stop" | "length"): void;
  /** True once the `finish` event is emitted, which is early if a stop string matches. */
  readonly done: boolean;
  /** The kinds of malformed output that were dropped or repaired. */
  readonly faults: ReadonlySet<ParseError>;
}

export const families: readonly string[] = [...FAMILIES.keys()];

export function createModel(options: ModelOptions): Model {
  const family = FAMILIES.get(options.family);
  if (!family) throw new TypeError(`Unknown family "${options.family}"; expected one of: ${families.join(", ")}.`);
  const templateError = TEMPLATE_VALIDATORS.get(options.family)?.(options.template);
  if (templateError) throw new TypeError(`template: ${templateError}`);
  const rules: PreprocessingOptions = {
    family,
    version: { ...options, clusters: [], strict: false, returnRoutedExperts: false },
    tenant: { tools: { deny: [] }, maxEffort: "max" },
  };
  return { prepare: (request) => prepareGeneration(decodeRequest(request, options.family), rules) };
}

function decodeRequest(request: ChatRequest | string, model: string): Conversation {
  let body: Json;
  try {
    body = parseJson(typeof request === "string" ? request : JSON.stringify(request));
  } catch (error) {
    throw createBadRequestError(undefined, `The request is not valid JSON: ${(error as Error).message}`);
  }
  return decodeChat(parseRequest(chatRequest, isJsonObject(body) ? { model, ...body } : body));
}

function prepareGeneration(conversation: Conversation, rules: PreprocessingOptions): Generation {
  const { dialect, stopTokenIds = [] } = rules.family;
  const { prompt, grammar, sampling, split } = preprocessRequest(conversation, rules);
  // SGLang would open any other URL as a local file.
  if (!prompt.images.every((url) => /^(?:data:|https:\/\/)/.test(url))) {
    throw createBadRequestError("messages", "An image must be a data: or an https: URL.");
  }
  // A lone surrogate would crash a tokenizer.
  const pieces = prompt.segments.map((segment) => segment.toWellFormed());
  const splitter: Generation["splitter"] = (emit) => new DialectSplitter(dialect, split, emit);
  return {
    prompt: pieces.join("\u2060"),
    pieces,
    images: prompt.images,
    grammar,
    sampling,
    stopTokenIds: [...stopTokenIds],
    splitter,
    split(output, reason = "stop"): Event[] {
      const events: Event[] = [];
      const outputSplitter = splitter((event) => events.push(event));
      outputSplitter.push(output);
      outputSplitter.finish(reason);
      return events;
    },
  };
}
