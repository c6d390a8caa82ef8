import { AhoCorasick, createPatterns } from "./aho-corasick.ts";
import type { Dialect, Header, Marker, Terminators } from "./dialect.ts";

/**
 * What a match is: a marker of the dialect; a terminator, lookahead or recovery marker of a header or value; or one of
 * the JSON tokens that the parser tracks.
 */
export type TokenKind = Marker | "end" | "lookahead" | "recovery" | "brace" | "quote" | "escape";

type PatternGroup = [literals: string[], kind: TokenKind];

/** The matcher for each parser state of a dialect. Built once for each dialect, and shared by all requests. */
export class DialectMatchers {
  static readonly #instances = new WeakMap<Dialect, DialectMatchers>();

  readonly withoutTools: AhoCorasick<TokenKind>;
  readonly withTools: AhoCorasick<TokenKind>;
  readonly call: AhoCorasick<TokenKind>;
  readonly json: AhoCorasick<TokenKind>;
  readonly jsonString: AhoCorasick<TokenKind>;
  readonly #byTerminators = new Map<Terminators, AhoCorasick<TokenKind>>();
  readonly #withQuote = new Map<AhoCorasick<TokenKind>, AhoCorasick<TokenKind>>();
  readonly #withLeadingMarker = new Map<AhoCorasick<TokenKind>, AhoCorasick<TokenKind>>();
  readonly #groups = new Map<AhoCorasick<TokenKind>, PatternGroup[]>();
  readonly #dialect: Dialect;

  static get(dialect: Dialect): DialectMatchers {
    const matchers = DialectMatchers.#instances.get(dialect) ?? new DialectMatchers(dialect);
    DialectMatchers.#instances.set(dialect, matchers);
    return matchers;
  }

  private constructor(dialect: Dialect) {
    const { markers } = dialect;
    this.#dialect = dialect;
    const getMarkerGroups = (...scopes: Marker["scope"][]): [string[], Marker][] =>
      markers.filter(({ scope }) => !scope || scopes.includes(scope)).map((marker) => [marker.literals, marker]);
    const toolGroups = getMarkerGroups("with-tools");
    const bodyTerminators = toolGroups.flatMap(([literals, marker]) =>
      "action" in marker && marker.action === "ignore" ? [] : literals,
    );

    this.withoutTools = this.#buildMatcher(...getMarkerGroups());
    this.withTools = this.#buildMatcher(...toolGroups);
    this.call = this.#buildMatcher(...getMarkerGroups("with-tools", "in-call"), [["{"], "brace"]);
    this.json = this.#buildMatcher([bodyTerminators, "end"], [['"'], "quote"]);
    this.jsonString = this.#buildMatcher([['"'], "quote"], [['\\"', "\\\\"], "escape"]);
  }

  getTerminatorMatcher(terminators: Terminators | Header): AhoCorasick<TokenKind> {
    const matcher =
      this.#byTerminators.get(terminators) ?? this.#buildMatcher(...this.#getTerminatorGroups(terminators));
    this.#byTerminators.set(terminators, matcher);
    return matcher;
  }

  /** Returns `base`, extended with the dialect's `leading` marker. */
  getStartMatcher(base: AhoCorasick<TokenKind>): AhoCorasick<TokenKind> {
    const { leading } = this.#dialect;
    return leading ? this.#extendMatcher(this.#withLeadingMarker, base, [leading.literals, leading]) : base;
  }

  /** Returns `base`, extended with the quote that opens a JSON string. */
  getQuoteMatcher(base: AhoCorasick<TokenKind>): AhoCorasick<TokenKind> {
    return this.#extendMatcher(this.#withQuote, base, [['"'], "quote"]);
  }

  #extendMatcher(
    cache: Map<AhoCorasick<TokenKind>, AhoCorasick<TokenKind>>,
    base: AhoCorasick<TokenKind>,
    group: PatternGroup,
  ): AhoCorasick<TokenKind> {
    const matcher = cache.get(base) ?? this.#buildMatcher(...(this.#groups.get(base) ?? []), group);
    cache.set(base, matcher);
    return matcher;
  }

  /** If two groups contain the same literal, the later group takes precedence. */
  #getTerminatorGroups({
    ends,
    recoveryMarkers,
    lookaheads = [],
    prefixPattern,
  }: Terminators & Partial<Header>): PatternGroup[] {
    const otherMarkers = prefixPattern ? this.#dialect.markers.flatMap(({ literals }) => literals) : [];
    return [
      [ends, "end"],
      [[...recoveryMarkers, ...otherMarkers], "recovery"],
      [lookaheads, "lookahead"],
    ];
  }

  #buildMatcher(...groups: PatternGroup[]): AhoCorasick<TokenKind> {
    const patterns = groups.flatMap(([literals, kind]) => createPatterns(literals, kind));
    const matcher = new AhoCorasick(patterns, this.#dialect.endTokens);
    this.#groups.set(matcher, groups);
    return matcher;
  }
}
