import type { JsonType } from "./schema.ts";

/** A family's output markup, from which its grammars and its sample outputs are built. */
export interface Syntax {
  /** Every marker that the splitter recognizes in reasoning or content contains one of these. */
  markers: string[];
  reasoning: {
    /** What the model generates to open the reasoning, if the prompt has not opened it. */
    open?: string;
    close: string;
    /** The prompt opens the reasoning even with thinking disabled. */
    always?: true;
  };
  /** The delimiters of content that ends the turn. */
  answer?: Partial<Delimiters>;
  /** Undefined if the family does not support tools. */
  calls?: CallSyntax;
}

export interface Delimiters {
  open: string;
  close: string;
}

/** `open` and `close` delimit the block that contains all calls of a turn. */
export interface CallSyntax extends Partial<Delimiters> {
  /** The delimiters of content that precedes tool calls. */
  preamble?: Partial<Delimiters>;
  /** Precedes the block if the turn has no content. */
  framing?: string;
  separator?: string;
  call: {
    open(name: string): string;
    /** If set, `open` is followed by the call's index, starting from this value. */
    numberedFrom?: 0 | 1;
    beforeArguments: string;
    /** Replaces the arguments of a call that has none. */
    blank?: string;
    close: string;
  };
  /** One JSON object, or one tag per argument. */
  arguments: "json" | ArgumentTags;
}

export interface ArgumentTags {
  beforeKey: string;
  escapeKey?(key: string): string;
  /** A string if tags carry no value type. The splitter then infers the type from the schema. */
  afterKey: string | ((type: JsonType) => string);
  close: string;
  /** The strings at which the splitter ends a string value. */
  stringEnds: string[];
}

export function formatKey({ escapeKey }: ArgumentTags, key: string): string {
  return escapeKey?.(key) ?? key;
}

export function getKeySuffix({ afterKey }: ArgumentTags, type: JsonType): string {
  return typeof afterKey === "string" ? afterKey : afterKey(type);
}

/** The text that closes the reasoning and opens the answer. */
export function getEndReasoningText({ reasoning, answer }: Syntax): string {
  return reasoning.close + (answer?.open ?? "");
}
