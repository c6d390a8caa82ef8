import { findTool } from "../../core/tool-index.ts";
import type { Dialect, Header, HeaderRule } from "../dialect.ts";
import type { SplitOptions } from "../options.ts";

/** Far above the length of any tool name or argument key. Header patterns see at most this many characters. */
const MAX_HEADER_LENGTH = 1024;

/** A parsed tag. */
export interface Tag {
  action: HeaderRule["action"];
  name?: string;
  key?: string;
  type?: string;
}

/** What ended a header: its terminator, a recovery marker, or the end of the output with that finish reason. */
export type HeaderEnd = "terminator" | "recovery" | "stop" | "length";

/** The inputs to parsing a header, other than its text. */
interface TagContext extends Pick<Dialect, "entities">, Pick<SplitOptions, "tools"> {
  isInWrapper: boolean;
}

/** A tag whose header is incomplete. */
export class PartialTag {
  readonly header: Header;
  /** The marker literal that opened the tag. */
  readonly opener: string;
  #text = "";
  #overflow = "";
  #lastCharacter: string;
  #isQuoted = false;

  constructor(header: Header, opener: string) {
    this.header = header;
    this.opener = opener;
    this.#lastCharacter = opener.slice(-1);
  }

  /** True inside `="…"`, where a terminator such as `>` is part of a name or key. */
  get isQuoted(): boolean {
    return this.#isQuoted;
  }

  /** True once the text after the marker fails `prefixPattern`, so that the marker is literal text and not a tag. */
  get isLiteralText(): boolean {
    const { prefixPattern } = this.header;
    return prefixPattern !== undefined && (this.#overflow !== "" || !prefixPattern.test(this.#text));
  }

  get text(): string {
    return this.#text + this.#overflow;
  }

  write(text: string): void {
    const retained = text.slice(0, MAX_HEADER_LENGTH - this.#text.length);
    for (const char of retained) {
      if (char === '"') this.#isQuoted = !this.#isQuoted && this.#lastCharacter === "=";
      this.#lastCharacter = char;
    }
    this.#text += retained;
    this.#overflow += text.slice(retained.length);
    if (this.#text.length === MAX_HEADER_LENGTH) this.#isQuoted = false;
  }

  parse(headerEnd: HeaderEnd, { entities, tools, isInWrapper }: TagContext): Tag {
    const { rules, truncatedRules, requiresDeclaredTool } = this.header;
    const tag = this.#matchRules(rules, entities);
    const isDeclared = tag.name !== undefined && findTool(tools, tag.name) !== undefined;
    if (requiresDeclaredTool && !isInWrapper) {
      const mayBeIncomplete = headerEnd === "stop" || headerEnd === "length";
      const mayBeDeclared =
        isDeclared || (mayBeIncomplete && tools.some(({ name }) => name.startsWith(tag.name ?? "")));
      if (!mayBeDeclared) return { action: "text" };
    }
    if (headerEnd === "terminator" || !truncatedRules) return tag;
    // A name that matches a declared tool is complete, unless the token limit truncated it.
    const isNamed = headerEnd !== "length" && isDeclared;
    return isNamed ? tag : this.#matchRules(truncatedRules, entities);
  }

  #matchRules(rules: HeaderRule[], entities: Dialect["entities"]): Tag {
    const decodeEntities = (text: string | undefined): string | undefined =>
      text && entities.reduce((decoded, [escaped, character]) => decoded.replaceAll(escaped, character), text);
    for (const { pattern, action } of rules) {
      const match = pattern.exec(this.#text);
      if (!match) continue;
      const { name, key, type } = match.groups ?? {};
      return { action, name: decodeEntities(name), key: decodeEntities(key), type };
    }
    return { action: "unexpected" };
  }
}
