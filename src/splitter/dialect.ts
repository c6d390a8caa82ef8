import type { ParseError } from "./event-sink.ts";

/** Describes a model's output markup as data. See "Adding a family" in CONTRIBUTING.md. */
export interface Dialect {
  markers: Marker[];
  /** A marker that matches only at the start of the output, where it continues a tag that the prompt opened. */
  leading?: Marker;
  /** Dropped at the end of the output, even inside a value. The engine may or may not have trimmed them. */
  endTokens: string[];
  /** An incomplete marker at the end of the output is dropped if it contains one of these. Otherwise it is text. */
  specialTokens: string[];
  /** Newlines at the start of a channel or before a tag are framing, not text. */
  framingNewlines: boolean;
  /** Escape sequences in tool names and argument keys, decoded in this order. */
  entities: [escaped: string, character: string][];
  /** Parse errors that are not reported, because well-formed output of this dialect causes them. */
  ignoredErrors?: ParseError[];
}

/** A set of literals that either triggers an `action` or opens a `header`. */
export type Marker = {
  literals: string[];
  /** Restricts the marker to requests that declare tools, or to the inside of a call. Elsewhere it is text. */
  scope?: "with-tools" | "in-call";
} & ({ action: Action } | { header: Header });

/** The literals that end a header or a value. */
export interface Terminators {
  /** The regular terminators, which are consumed. */
  ends: string[];
  /** Literals that show that the terminator is missing. They are not consumed, and are scanned again. */
  recoveryMarkers: string[];
}

/** The variable part of a tag, such as `invoke name="search"`. */
export interface Header extends Terminators {
  /** The first matching rule gives the action. If none matches, the action is "unexpected". */
  rules: HeaderRule[];
  /** Replaces `rules` if the header is truncated, so that a partial tool name is not accepted as a complete one. */
  truncatedRules?: HeaderRule[];
  /** Regular terminators that are not consumed, and are scanned again. */
  lookaheads?: string[];
  /**
   * Matches every prefix of a valid header. Once it fails, the marker and the header are literal text. If it is set,
   * every other marker of the dialect acts as a recovery marker.
   */
  prefixPattern?: RegExp;
  /** Outside a wrapper, the whole tag is text unless it names a declared tool. */
  requiresDeclaredTool?: true;
  /** The tag closes an element, so a call is still complete if the model stops inside this header. */
  isClosingTag?: true;
}

export interface HeaderRule {
  /** The groups `name`, `key` and `type` capture the tool name, the argument key and the type tag. */
  pattern: RegExp;
  /** "text" emits the marker and the header as literal text. "text-without-marker" emits only the header. */
  action: Action | "text" | "text-without-marker";
}

type Action = StructureAction | ValueSyntax;

export type StructureAction =
  /** Starts reasoning, but only at the start of the output. */
  | "open-reasoning"
  | "close-reasoning"
  /** Closes any open element and switches to content. */
  | "content"
  /** Closes any open element and switches to reasoning. */
  | "reasoning"
  | "open-wrapper"
  | "close-wrapper"
  | "open-call"
  | "close-call"
  /** Opens and closes a call at once. */
  | "empty-call"
  /** The call's arguments follow as JSON text. */
  | "open-json"
  /** Opens a call whose arguments are all the text before the next marker. */
  | "message-call"
  /** Opens a wrapper and, in it, a JSON object that holds a call's `name` and `arguments`. */
  | "open-json-call"
  /** Valid markup with no effect. */
  | "ignore"
  | "unexpected";

/** Opens one argument, whose value is verbatim text. */
export interface ValueSyntax extends Terminators {
  /** The type tag of a string value. Any other tag means JSON. Without a tag, the tool's schema gives the type. */
  stringType?: string;
  /** One newline at the start of the value is framing. */
  startsOnNewLine?: true;
}
