import { tryParseJson } from "../../core/json/parse.ts";
import type { EventSink } from "../event-sink.ts";
import type { TurnStateMachine } from "../turn-state-machine.ts";

/** The part of the call object that the current text belongs to. */
type Field = "key" | "name" | "arguments" | "other";

/**
 * Parses tool calls of the form `{"name": "f", "arguments": {…}}`, with the members in any order. It tracks only enough
 * JSON syntax to find the end of each member, so arguments stream verbatim, even if they are invalid.
 */
export class JsonToolCallParser {
  readonly #turn: TurnStateMachine;
  readonly #sink: EventSink;
  #isOpen = true;
  #hasName = false;
  #hasArguments = false;
  #field: Field = "key";
  /** The text of the current key or tool name. */
  #token = "";
  /** Arguments that preceded the name, buffered until the call can be opened. */
  #pendingArguments = "";
  /** Only the bracket type that opened the value counts toward `#depth`, so an unclosed array ends with its object. */
  #brackets = "{}";
  #depth = 0;

  /** Starts just after the first opening brace. */
  constructor(turn: TurnStateMachine, sink: EventSink) {
    this.#turn = turn;
    this.#sink = sink;
  }

  /** False after one object has closed, until another opens. */
  get isOpen(): boolean {
    return this.#isOpen;
  }

  get isInValue(): boolean {
    return this.#field !== "key";
  }

  /** `isInString` is false for a string's opening quote. It is true for the closing quote, which is written alone. */
  write(text: string, isInString: boolean): void {
    if (isInString) {
      this.#appendText(text, true);
      if (text === '"' && this.#depth === 0 && this.isInValue) this.#endMember();
      return;
    }
    let start = 0;
    for (let offset = 0; offset < text.length; offset++) {
      const char = text.charAt(offset);
      const wasNested = this.#depth > 0;
      if (wasNested ? !this.#closesValue(char) : !this.#isPunctuation(char)) continue;
      this.#appendText(text.slice(start, wasNested ? offset + 1 : offset), false);
      start = offset + 1;
      if (wasNested) this.#endMember();
      else this.#handlePunctuation(char);
    }
    this.#appendText(text.slice(start), false);
  }

  /** Ends the object, at its closing brace or at a marker. */
  finish(): void {
    if (this.#isOpen && !this.#hasName) this.#sink.errors.add("missing-name");
  }

  #closesValue(char: string): boolean {
    if (char === this.#brackets[0]) this.#depth++;
    return char === this.#brackets[1] && --this.#depth === 0;
  }

  /** Whether `char` is punctuation of the call object itself. A bracket that opens a value sets `#depth` instead. */
  #isPunctuation(char: string): boolean {
    if (!this.#isOpen) return char === "{";
    if (char === "{" || char === "[") {
      this.#brackets = char === "{" ? "{}" : "[]";
      this.#depth = 1;
    }
    return char === "," || char === "}" || (char === ":" && !this.isInValue);
  }

  #handlePunctuation(char: string): void {
    if (char === ":") this.#startValue();
    else this.#endMember();
    if (char === "{") this.#isOpen = true;
    if (char !== "}") return;
    this.finish();
    if (this.#hasName) this.#turn.apply("close-call");
    this.#isOpen = this.#hasName = this.#hasArguments = false;
    this.#pendingArguments = "";
  }

  /** If a member is repeated, the first occurrence is used, because it may already have been emitted. */
  #startValue(): void {
    const key = tryParseJson(this.#token.trim());
    const isArguments = (key === "arguments" || key === "parameters") && !this.#hasArguments;
    this.#field = isArguments ? "arguments" : key === "name" && !this.#hasName ? "name" : "other";
    if (this.#field === "other") this.#sink.errors.add("stray-text");
    this.#hasArguments ||= isArguments;
    this.#token = "";
  }

  #endMember(): void {
    const name = this.#field === "name" ? tryParseJson(this.#token.trim()) : undefined;
    this.#field = "key";
    this.#token = "";
    if (typeof name !== "string") return;
    this.#hasName = true;
    this.#turn.apply("open-call", name);
    this.#turn.call?.writeBody(this.#pendingArguments, false);
  }

  #appendText(text: string, isInString: boolean): void {
    if (!this.#isOpen) this.#turn.write(text);
    else if (this.#field === "key" || this.#field === "name") this.#token += text;
    else if (this.#field === "other") return;
    else if (this.#hasName) this.#turn.call?.writeBody(text, isInString);
    else this.#pendingArguments += text;
  }
}
