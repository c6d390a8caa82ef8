import {
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type ParsedNode,
  parseDocument,
  visit,
} from "yaml";
import { MAX_LISTED_ISSUES } from "../../config/check.ts";
import { CommandError } from "../errors.ts";

interface LineIssue {
  line: number;
  message: string;
}

/** Text that the YAML parser would misparse, or reject with an unhelpful message. */
const INVALID_TEXT_PATTERNS: [RegExp, string][] = [
  [/\0/, "the file is UTF-16, or not text at all: save it as UTF-8"],
  [/^```/m, "this line is a Markdown fence: remove it"],
  [/^\/\//m, "a comment begins with #, not with //"],
  [/\uFFFD/, "this line is not UTF-8: save the file as UTF-8"],
  [
    /^[ \u00A0]*\u00A0(?=\s*[^\s#])|^[^#"'\n]*:\u00A0/m,
    "this line contains a no-break space (U+00A0): replace it with an ASCII space",
  ],
];

const SYNTAX_ERROR_MESSAGES: Record<string, string> = {
  TAB_AS_INDENT: "Tabs cannot indent YAML: use spaces",
  MULTIPLE_DOCS: "a second document starts here, but a config must be a single YAML document",
  BLOCK_AS_IMPLICIT_KEY:
    'a key follows a value: check the indentation here and on the next line, or quote a value that contains ": "',
};

/** A parsed YAML file that keeps scalars as strings and maps config paths to line numbers. */
export class YamlFile {
  readonly #fileName: string;
  readonly #lineCounter = new LineCounter();
  readonly #document: Document.Parsed;

  /** Throws if `bytes` is not valid YAML. */
  constructor(fileName: string, bytes: Uint8Array) {
    const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
    this.#fileName = fileName;
    this.#document = parseDocument(text, {
      schema: "failsafe",
      customTags: ["null"],
      lineCounter: this.#lineCounter,
      merge: true,
      prettyErrors: false,
      stringKeys: true,
      // The parser's duplicate-key check is quadratic in the number of keys, which is slow with many tenants.
      uniqueKeys: false,
    });
    this.throwIfIssues(this.#findSyntaxIssues(text).slice(0, 1));
    this.throwIfIssues(this.#findKeyAndAliasIssues());
  }

  toValue(): unknown {
    try {
      // Thousands of tenants may share one anchor.
      return this.#document.toJS({ maxAliasCount: -1 });
    } catch (error) {
      // A merge key (`<<`) whose value is not a mapping is detected only by `toJS`.
      throw new CommandError(`${this.#fileName}: ${(error as Error).message}`);
    }
  }

  /** Returns the line number of the entry at `path`, or of its nearest existing ancestor. */
  getLineNumber(path: readonly PropertyKey[]): number {
    let node = this.#document.contents;
    let offset = node?.range[0] ?? 0;
    for (const segment of path) {
      const child = getChildNode(isAlias(node) ? (node.resolve(this.#document) as ParsedNode) : node, segment);
      if (!child) break;
      ({ node, offset } = child);
    }
    return this.#getLineAtOffset(offset);
  }

  /**
   * Throws `issues` in line order, one per line. `totalCount` includes issues that the caller omitted from the list.
   */
  throwIfIssues(issues: LineIssue[], totalCount = issues.length): void {
    if (totalCount === 0) return;
    const listed = issues.toSorted((a, b) => a.line - b.line).slice(0, MAX_LISTED_ISSUES);
    const lines = listed.map(({ line, message }) => `${this.#fileName}:${line}: ${message}`);
    if (totalCount > lines.length) lines.push(`and ${totalCount - lines.length} more`);
    throw new CommandError(lines.join("\n"));
  }

  #getLineAtOffset(offset: number): number {
    return this.#lineCounter.linePos(offset).line || 1;
  }

  /** Only the first syntax error is reliable: later ones usually cascade from it. */
  #findSyntaxIssues(text: string): LineIssue[] {
    const textIssues = INVALID_TEXT_PATTERNS.map(([pattern, message]) => ({ offset: text.search(pattern), message }));
    const parserIssues = [...this.#document.errors, ...this.#document.warnings].map(({ code, pos, message }) => ({
      offset: pos[0],
      // The parser's message may end with the offending source text, which could be an API key.
      message: SYNTAX_ERROR_MESSAGES[code] ?? message.replace(/: ".*$/s, ""),
    }));
    return [...textIssues, ...parserIssues]
      .filter(({ offset }) => offset >= 0)
      .map(({ offset, message }) => ({ line: this.#getLineAtOffset(offset), message }));
  }

  /** Finds duplicate keys, and aliases of undefined anchors. */
  #findKeyAndAliasIssues(): LineIssue[] {
    const issues: LineIssue[] = [];
    const anchors = new Set<string | undefined>();
    visit(this.#document, (_, node) => {
      if (isAlias(node) && !anchors.has(node.source)) {
        const message = `*${node.source} refers to an undefined anchor: quote a value that starts with *`;
        issues.push({ line: this.#getLineAtOffset(node.range?.[0] ?? 0), message });
      }
      if (isMap(node) || isSeq(node) || isScalar(node)) anchors.add(node.anchor);
      if (isMap(node)) issues.push(...this.#findDuplicateKeys(node.items.map(({ key }) => key)));
    });
    return issues;
  }

  *#findDuplicateKeys(keys: unknown[]): Iterable<LineIssue> {
    const firstLines = new Map<unknown, number>();
    for (const { value, range } of keys.filter(isScalar)) {
      const line = this.#getLineAtOffset(range?.[0] ?? 0);
      const firstLine = firstLines.get(value);
      if (firstLine)
        yield { line, message: `duplicate key "${value}", first defined on line ${firstLine}: keys must be unique` };
      else firstLines.set(value, line);
    }
  }
}

function getChildNode(
  parent: ParsedNode | null,
  segment: PropertyKey,
): { node: ParsedNode | null; offset: number } | undefined {
  if (isMap(parent)) {
    const pair = parent.items.find(({ key }) => isScalar(key) && key.value === segment);
    return pair && { node: pair.value, offset: pair.key.range[0] };
  }
  const item = isSeq(parent) ? parent.items[Number(segment)] : undefined;
  return item && { node: item, offset: item.range[0] };
}
