import { tryParseJson } from "../../core/json/parse.ts";
import type { JsonObject } from "../../core/json/value.ts";
import type { EventSink } from "../event-sink.ts";
import type { DeclaredTool } from "../options.ts";
import { type ArgumentTypes, getJsonTypes } from "./argument-types.ts";

const PYTHON_LITERALS = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);

/**
 * How the open value is handled: streamed as a string, buffered as JSON, buffered to be tested against these schema
 * types, or discarded.
 */
type ValueMode = "string" | "json" | string[] | "ignored";

/** Writes one tool call's arguments as append-only JSON text, from either tagged values or one JSON body. */
export class ArgumentsWriter {
  readonly #sink: EventSink;
  readonly #schema: JsonObject | undefined;
  readonly #types: ArgumentTypes;
  readonly #isStrict: boolean;
  #format: "empty" | "values" | "body" = "empty";
  #valueMode: ValueMode = "ignored";
  /** A value whose type is unknown until it closes, or whitespace that may be trailing in a JSON body. */
  #buffer = "";

  constructor(sink: EventSink, tool: DeclaredTool | undefined, types: ArgumentTypes) {
    this.#types = types;
    this.#sink = sink;
    this.#schema = tool?.parameters;
    this.#isStrict = tool?.strict === true;
  }

  get isEmpty(): boolean {
    return this.#format === "empty";
  }

  get hasBufferedText(): boolean {
    return this.#buffer !== "";
  }

  /** True if the tool is strict and its schema excludes a string for `key`, which is equivalent to a JSON type tag. */
  requiresJson(key: string | undefined): boolean {
    return this.#isStrict && key !== undefined && !this.#types.getAllowed(this.#schema, key).includes("string");
  }

  /** `taggedType` comes from the model's type tag, and takes precedence over the schema. */
  openValue(key: string | undefined, taggedType: "string" | "json" | undefined): void {
    if (key === undefined || this.#format === "body") {
      this.#sink.errors.add("stray-markup");
      return;
    }
    if (!taggedType) this.#sink.errors.add("missing-type");
    this.#valueMode = taggedType ?? this.#inferValueMode(key);
    const quote = this.#valueMode === "string" ? '"' : "";
    this.#sink.writeArguments(`${this.isEmpty ? "{" : ", "}${JSON.stringify(key)}: ${quote}`);
    this.#format = "values";
  }

  writeValue(text: string): void {
    if (this.#valueMode === "string") this.#sink.writeArguments(escapeJsonString(text));
    else if (this.#valueMode !== "ignored") this.#buffer += text;
  }

  closeValue(): void {
    const valueMode = this.#valueMode;
    if (valueMode === "string") this.#sink.writeArguments('"');
    else if (valueMode !== "ignored")
      this.#sink.writeArguments(this.#convertBufferToJson(valueMode) ?? JSON.stringify(this.#buffer));
    this.#valueMode = "ignored";
    this.#buffer = "";
  }

  /** Passes a JSON body through verbatim, without its leading and trailing whitespace. */
  writeBody(text: string, isInString: boolean): void {
    const remainder = this.isEmpty ? text.trimStart() : text;
    const trimmed = isInString ? remainder : remainder.trimEnd();
    if (trimmed !== "") {
      this.#sink.writeArguments(this.#buffer + trimmed);
      this.#format = "body";
      this.#buffer = "";
    }
    this.#buffer += remainder.slice(trimmed.length);
  }

  close(): void {
    if (this.#format !== "body") this.#sink.writeArguments(this.isEmpty ? "{}" : "}");
  }

  /** Emits a buffered value but no closing delimiter, so that a truncated call never parses as a complete one. */
  truncate(): void {
    this.#sink.errors.add("cut-call");
    if (this.#format !== "values") return;
    // A value such as `1}` would close the arguments object, so it is emitted as an unclosed string.
    const wouldClose = tryParseJson(`{"": ${this.#buffer}`) !== undefined;
    this.#sink.writeArguments(wouldClose ? `"${escapeJsonString(this.#buffer)}` : this.#buffer);
  }

  #inferValueMode(key: string): ValueMode {
    const types = this.#types.getAllowed(this.#schema, key).filter((type) => type !== "string");
    return types.length > 0 ? types : "string";
  }

  /**
   * Returns the model's text, not a re-serialization, so that numbers keep their digits. Undefined if it is not JSON of
   * an allowed type.
   */
  #convertBufferToJson(valueMode: "json" | string[]): string | undefined {
    const trimmed = this.#buffer.trim();
    const text = valueMode === "json" ? trimmed : (PYTHON_LITERALS.get(trimmed) ?? trimmed);
    const value = tryParseJson(text);
    if (value === undefined) {
      if (valueMode === "json") this.#sink.errors.add("invalid-value");
      return undefined;
    }
    return valueMode === "json" || getJsonTypes(value).some((type) => valueMode.includes(type)) ? text : undefined;
  }
}

function escapeJsonString(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}
