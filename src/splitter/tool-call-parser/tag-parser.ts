import type { AhoCorasick } from "../aho-corasick.ts";
import type { Dialect, Marker, ValueSyntax } from "../dialect.ts";
import { DialectMatchers, type TokenKind } from "../dialect-matchers.ts";
import type { EventSink } from "../event-sink.ts";
import type { SplitOptions } from "../options.ts";
import type { ScanHandler } from "../scanner.ts";
import type { TurnStateMachine } from "../turn-state-machine.ts";
import { JsonToolCallParser } from "./json-tool-call-parser.ts";
import { type HeaderEnd, PartialTag, type Tag } from "./tag-header.ts";

/**
 * The parser is in text between tags, in a tag's header, in a tagged value, or in one of three kinds of JSON: a call's
 * arguments, a message body, or an object that holds a whole call.
 */
type ParserState = "text" | PartialTag | "value" | "json" | "message" | JsonToolCallParser;

/**
 * Parses a dialect's tool call and reasoning tags. Passes each complete tag to the `TurnStateMachine`, and other text
 * to the open channel, header, value or JSON body.
 */
export class TagParser implements ScanHandler<TokenKind> {
  matcher: AhoCorasick<TokenKind>;
  readonly #dialect: Dialect;
  readonly #options: SplitOptions;
  readonly #matchers: DialectMatchers;
  readonly #topLevelMatcher: AhoCorasick<TokenKind>;
  readonly #turn: TurnStateMachine;
  readonly #sink: EventSink;
  #state: ParserState = "text";
  /** Set only inside a JSON string: the matcher to restore when the string closes. */
  #matcherAfterString: AhoCorasick<TokenKind> | undefined;
  /** `matcher` still belongs to a header that proved to be literal text. Only `onMatch` may replace it. */
  #isMatcherStale = false;
  /** The opening markers treated as literal text since the last tag. Each makes one closing marker literal text too. */
  #literalOpenerCount = 0;
  #skipsNewline = false;

  constructor(dialect: Dialect, options: SplitOptions, turn: TurnStateMachine, sink: EventSink) {
    this.#dialect = dialect;
    this.#options = options;
    this.#matchers = DialectMatchers.get(dialect);
    this.#topLevelMatcher = options.tools.length > 0 ? this.#matchers.withTools : this.#matchers.withoutTools;
    this.#turn = turn;
    this.#sink = sink;
    this.matcher = turn.isAtStart ? this.#matchers.getStartMatcher(this.#getTextMatcher()) : this.#getTextMatcher();
  }

  get hasBufferedText(): boolean {
    return this.#state instanceof PartialTag;
  }

  onText(text: string): void {
    const state = this.#state;
    if (state === "text") this.#turn.write(text);
    else if (state === "value") this.#writeValue(text);
    else if (state instanceof PartialTag) this.#writeHeader(state, text);
    else if (state instanceof JsonToolCallParser) state.write(text, this.#matcherAfterString !== undefined);
    else this.#turn.call?.writeBody(text, this.#matcherAfterString !== undefined);
  }

  onMatch(kind: TokenKind, literal: string): boolean {
    if (this.#isMatcherStale || (kind === this.#dialect.leading && !this.#turn.isAtStart)) {
      this.#enterTextState();
      return false;
    }
    if (typeof kind === "object") this.#handleMarker(kind, literal);
    else if (kind === "end" || kind === "lookahead" || kind === "recovery") return this.#exitState(kind, literal);
    else {
      if (kind === "brace" && this.#turn.isAtStartOfCall) this.#enterState("json", this.#matchers.json);
      this.onText(literal);
      if (kind === "quote") this.#toggleJsonString();
    }
    return true;
  }

  /** Ends the output. `remainder` is its last characters, which are an incomplete marker or an end token. */
  end(remainder: string, reason: "stop" | "length"): void {
    const state = this.#state;
    const text = this.#dialect.specialTokens.some((token) => remainder.includes(token)) ? "" : remainder;
    if (state instanceof PartialTag) this.#endInHeader(state, text, reason);
    // In JSON but outside a string, an incomplete marker cannot be data, so it is dropped.
    else if (text !== "" && (state === "text" || state === "value" || this.#matcherAfterString)) this.onText(text);
    this.#turn.end(reason === "stop" && this.#lacksOnlyClosers());
  }

  /** Drops an incomplete tag, unless it already has a tool name or is literal text. */
  #endInHeader(partialTag: PartialTag, remainder: string, reason: "stop" | "length"): void {
    partialTag.write(remainder);
    const tag = this.#parseHeader(partialTag, reason);
    if (tag.name || tag.action === "text-without-marker" || tag.action === "text")
      this.#handleTag(tag, partialTag.opener, partialTag.text);
    else this.#turn.apply("unexpected");
  }

  #lacksOnlyClosers(): boolean {
    const state = this.#state;
    if (state === "text") return true;
    if (state instanceof PartialTag) return state.header.isClosingTag === true;
    if (state === "value" || this.#matcherAfterString) return false;
    return state instanceof JsonToolCallParser ? !state.isInValue : state === "message" || !this.#turn.call?.isEmpty;
  }

  #writeValue(text: string): void {
    this.#turn.call?.writeValue(this.#skipsNewline && text.startsWith("\n") ? text.slice(1) : text);
    this.#skipsNewline = false;
  }

  #writeHeader(partialTag: PartialTag, text: string): void {
    partialTag.write(text);
    if (!partialTag.isLiteralText) return;
    this.#state = "text";
    this.#isMatcherStale = true;
    this.#writeLiteralOpener(partialTag.opener + partialTag.text);
  }

  #writeLiteralOpener(text: string): void {
    if (!this.#turn.call && !this.#turn.isInWrapper) this.#literalOpenerCount++;
    this.#turn.write(text);
  }

  #handleMarker(marker: Marker, literal: string): void {
    if ("header" in marker)
      this.#enterState(new PartialTag(marker.header, literal), this.#matchers.getTerminatorMatcher(marker.header));
    // After the start of the output, a think opener is literal text. Only a tag with a header is markup anywhere.
    else if (marker.action === "open-reasoning" && !this.#turn.isAtStart) this.onText(literal);
    else if (this.#literalOpenerCount > 0 && (marker.action === "close-call" || marker.action === "close-wrapper")) {
      this.#literalOpenerCount--;
      this.onText(literal);
    } else this.#handleTag({ action: marker.action });
  }

  #parseHeader(partialTag: PartialTag, cause: HeaderEnd): Tag {
    const { tools } = this.#options;
    return partialTag.parse(cause, { entities: this.#dialect.entities, tools, isInWrapper: this.#turn.isInWrapper });
  }

  /** `headerText` is all the text that followed `opener`. */
  #handleTag({ action, name, key, type }: Tag, opener = "", headerText = ""): void {
    if (action === "text") {
      this.#enterTextState();
      this.#writeLiteralOpener(opener + headerText);
    } else if (action === "text-without-marker") {
      this.#sink.errors.add("stray-markup");
      this.#enterTextState();
      this.onText(headerText);
    } else if (typeof action === "object" && this.#turn.call) {
      this.#openValue(action, key, type);
    } else if (action === "open-json" && this.#turn.call?.isEmpty) {
      this.#enterState("json", this.#matchers.json);
    } else {
      this.#literalOpenerCount = 0;
      this.#turn.apply(typeof action === "object" ? "unexpected" : action, name);
      if (action === "open-json-call")
        this.#enterState(new JsonToolCallParser(this.#turn, this.#sink), this.#matchers.json);
      else if (action === "message-call") this.#enterState("message", this.#matchers.json);
      else this.#enterTextState();
    }
  }

  #openValue(value: ValueSyntax, key: string | undefined, type: string | undefined): void {
    const taggedType = type === undefined ? undefined : type === value.stringType ? "string" : "json";
    const valueMatcher = this.#matchers.getTerminatorMatcher(value);
    const isConstrainedJson =
      this.#options.constrainedJson?.values &&
      (taggedType ? taggedType === "json" : this.#turn.call?.requiresJson(key));
    this.#turn.call?.openValue(key, taggedType);
    this.#skipsNewline = value.startsOnNewLine === true;
    this.#enterState("value", isConstrainedJson ? this.#matchers.getQuoteMatcher(valueMatcher) : valueMatcher);
  }

  /** Ends a header, a value or a JSON body. Returns whether `literal` was consumed. */
  #exitState(cause: "end" | "lookahead" | "recovery", literal: string): boolean {
    const state = this.#state;
    const isEnd = cause === "end";
    if (!(state instanceof PartialTag)) {
      if (!isEnd) this.#sink.errors.add("unclosed-value");
      if (state === "value") this.#turn.call?.closeValue();
      if (state instanceof JsonToolCallParser) state.finish();
      this.#enterTextState();
      // A JSON body has no terminator: it ends at the next marker, which is scanned again.
      return isEnd && state === "value";
    }
    if (isEnd && state.isQuoted) state.write(literal);
    else {
      const tag = this.#parseHeader(state, cause === "recovery" ? "recovery" : "terminator");
      if (cause === "recovery" && tag.action !== "text") this.#sink.errors.add("unclosed-tag");
      this.#handleTag(tag, state.opener, state.text + (isEnd ? literal : ""));
    }
    return isEnd;
  }

  #enterTextState(): void {
    this.#isMatcherStale = false;
    this.#enterState("text", this.#getTextMatcher());
  }

  #getTextMatcher(): AhoCorasick<TokenKind> {
    if (this.#turn.call) return this.#matchers.call;
    const isJson = this.#options.constrainedJson?.answer && !this.#turn.isReasoning;
    return isJson ? this.#matchers.getQuoteMatcher(this.#topLevelMatcher) : this.#topLevelMatcher;
  }

  #toggleJsonString(): void {
    if (this.#state instanceof JsonToolCallParser && !this.#state.isOpen) return;
    const matcherAfterString = this.#matcherAfterString;
    this.#matcherAfterString = matcherAfterString ? undefined : this.matcher;
    this.matcher = matcherAfterString ?? this.#matchers.jsonString;
  }

  #enterState(state: ParserState, matcher: AhoCorasick<TokenKind>): void {
    this.#state = state;
    this.matcher = matcher;
  }
}
