import type { ResponseFormat, Tool } from "../core/conversation.ts";
import type { Event } from "../core/events.ts";
import { isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";
import { TextBuffer } from "../core/text-buffer.ts";
import { findTool } from "../core/tool-index.ts";
import { LoopDetector } from "./loop-detector.ts";
import { SchemaValidator } from "./schema-validator.ts";
import { StepBudget, UndecidableError } from "./step-budget.ts";

/** The limit on JSON text that one choice buffers for validation. */
const MAX_BUFFERED_CHARACTERS = 65_536;
const MAX_BUFFERED_CALLS = 128;
/** For all of a request's choices together. */
const MAX_VALIDATION_STEPS = 400_000;

export type OutputError =
  "unknown-tool" | "invalid-json" | "invalid-arguments" | "missed-format" | "empty-answer" | "loop";

/** The parts of the request that its output is validated against. */
export interface ExpectedOutput {
  tools: Pick<Tool, "name" | "parameters">[];
  format: ResponseFormat | undefined;
  /** The client prefilled the answer, possibly all of it, so an empty answer is not an error. */
  isPrefilled: boolean;
  /** The request's `n`. */
  choiceCount?: number;
}

/** Streamed JSON text. `text` is undefined once a buffer limit is exceeded. */
interface JsonBuffer {
  text: TextBuffer | undefined;
  length: number;
}

interface BufferedCall extends JsonBuffer {
  tool: ExpectedOutput["tools"][number] | undefined;
}

/**
 * Finds semantic errors in one choice's events, for logs and rollouts. It never rejects output, unlike
 * `ContractValidator`. JSON is parsed and validated only in `getErrors`.
 */
export class OutputValidator {
  readonly #expected: ExpectedOutput;
  readonly #answer: JsonBuffer = { text: new TextBuffer(), length: 0 };
  readonly #calls: BufferedCall[] = [];
  #lastCall: BufferedCall | undefined;
  #remainingCharacters = MAX_BUFFERED_CHARACTERS;
  #hasContent = false;
  #hadUnknownTool = false;
  #detector: LoopDetector | undefined;
  #isReasoning = false;
  #isLooping = false;
  #hasLooped = false;

  constructor(expected: ExpectedOutput) {
    this.#expected = expected;
  }

  /** True if the latest text was reasoning, and that reasoning is an exact loop. */
  get isReasoningInLoop(): boolean {
    return this.#isReasoning && this.#isLooping;
  }

  processEvent(event: Event): void {
    if (event.type === "finish") return;
    this.#detectLoop(event.type === "reasoning", event.type === "call" ? event.name : event.text);
    if (event.type === "call") this.#openCall(event.name);
    else if (event.type === "arguments" && this.#lastCall) this.#appendJson(this.#lastCall, event.text);
    else if (event.type === "content") {
      this.#hasContent ||= event.text.trim() !== "";
      if (this.#expected.format) this.#appendJson(this.#answer, event.text);
    }
  }

  /** If `isTruncated`, the model did not stop by itself, so missing or incomplete output is not an error. */
  getErrors(isTruncated: boolean): OutputError[] {
    const errors = new Set<OutputError>();
    const lastCall = this.#lastCall;
    if (this.#hasLooped) errors.add("loop");
    // A truncated call without arguments may have an incomplete name.
    if (this.#hadUnknownTool || (lastCall && !lastCall.tool && !(isTruncated && lastCall.length === 0)))
      errors.add("unknown-tool");
    if (lastCall) for (const error of this.#findCallErrors(isTruncated ? lastCall : undefined)) errors.add(error);
    else if (!isTruncated && !this.#hasContent && !this.#expected.isPrefilled) errors.add("empty-answer");
    else if (!isTruncated && this.#violatesFormat()) errors.add("missed-format");
    return [...errors];
  }

  /** Content and tool calls share one detector, so that a repeated call also counts as a loop. */
  #detectLoop(isReasoning: boolean, text: string): void {
    if (!this.#detector || isReasoning !== this.#isReasoning) this.#detector = new LoopDetector();
    this.#isReasoning = isReasoning;
    this.#isLooping = this.#detector.push(text);
    this.#hasLooped ||= this.#isLooping;
  }

  #openCall(name: string): void {
    this.#hadUnknownTool ||= this.#lastCall !== undefined && !this.#lastCall.tool;
    const isBuffered = this.#calls.length < MAX_BUFFERED_CALLS;
    const tool = findTool(this.#expected.tools, name);
    this.#lastCall = { tool, text: isBuffered ? new TextBuffer() : undefined, length: 0 };
    if (isBuffered) this.#calls.push(this.#lastCall);
  }

  #appendJson(buffer: JsonBuffer, text: string): void {
    if (buffer.text && text.length > this.#remainingCharacters) {
      buffer.text = undefined;
      this.#remainingCharacters += buffer.length;
    }
    buffer.length += text.length;
    if (!buffer.text) return;
    this.#remainingCharacters -= text.length;
    buffer.text.append(text);
  }

  *#findCallErrors(truncatedCall: BufferedCall | undefined): Iterable<OutputError> {
    const budget = this.#createBudget();
    for (const call of this.#calls) {
      if (!call.text || (call === truncatedCall && call.length === 0)) continue;
      // An upstream's own tool call parser sends no text for a call without arguments.
      const value = parsePlainJson(call.text.toString() || "{}");
      const schema = call.tool?.parameters;
      if (value === undefined) {
        if (call !== truncatedCall) yield "invalid-json";
      } else if (!isJsonObject(value) || (schema && isProvenInvalid(schema, value, budget))) yield "invalid-arguments";
    }
  }

  #violatesFormat(): boolean {
    const { format } = this.#expected;
    if (!format || !this.#answer.text) return false;
    const value = parsePlainJson(this.#answer.text.toString());
    if (value === undefined) return true;
    return format.type === "json_object"
      ? !isJsonObject(value)
      : isProvenInvalid(format.schema, value, this.#createBudget());
  }

  #createBudget(): StepBudget {
    return new StepBudget(MAX_VALIDATION_STEPS / (this.#expected.choiceCount ?? 1));
  }
}

function isProvenInvalid(schema: JsonObject, value: Json, budget: StepBudget): boolean {
  try {
    return new SchemaValidator(schema, budget).findViolation(value) !== undefined;
  } catch (error) {
    // An unsupported or too expensive schema is not an error of the model.
    if (error instanceof UndecidableError) return false;
    throw error;
  }
}

/** `SchemaValidator` requires plain numbers, so this uses `JSON.parse` and not the lossless parser. */
export function parsePlainJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
