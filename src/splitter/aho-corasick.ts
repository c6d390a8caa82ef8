export interface Pattern<T> {
  literal: string;
  value: T;
}

interface Candidate<T> {
  literal: string;
  pattern?: Pattern<T>;
}

/** A state of the automaton: the longest suffix of the scanned text that is a prefix of some pattern. */
export interface TrieNode<T> {
  length: number;
  /** The literals that start with this node's prefix and are longer than it. */
  candidates: Candidate<T>[];
  /** Built on first use, so that a client's long stop strings cost only as many nodes as the output matches. */
  children: Map<number, TrieNode<T>> | undefined;
  /** The node of the longest proper suffix. Undefined only for the root. */
  failureLink: TrieNode<T> | undefined;
  /** The longest pattern that ends at this node. */
  pattern: Pattern<T> | undefined;
}

export function createPatterns<T>(literals: string[], value: T): Pattern<T>[] {
  return literals.map((literal) => ({ literal, value }));
}

/** An Aho-Corasick automaton, which searches for a set of literals in one pass. */
export class AhoCorasick<T> {
  readonly root: TrieNode<T> = createNode(0);
  /** Indexed by the low byte of a character code: 1 if some literal starts with such a character. */
  readonly #firstBytes = new Uint8Array(256);

  /** `endTokens` never match, but the scanner buffers one until more text follows it. */
  constructor(patterns: Pattern<T>[], endTokens: string[] = []) {
    this.root.candidates = [
      ...endTokens.map((literal) => ({ literal })),
      ...patterns.map((pattern) => ({ literal: pattern.literal, pattern })),
    ];
    for (const { literal } of this.root.candidates) this.#firstBytes[literal.charCodeAt(0) & 0xff] = 1;
  }

  /** Returns the first offset, from `offset` on, at which a literal may start, or `text.length` if there is none. */
  findCandidateOffset(text: string, offset: number): number {
    const firstBytes = this.#firstBytes;
    while (offset < text.length && firstBytes[text.charCodeAt(offset) & 0xff] === 0) offset++;
    return offset;
  }

  getNextNode(node: TrieNode<T> | undefined, code: number): TrieNode<T> {
    for (; node; node = node.failureLink) {
      const child = (node.children ?? this.#buildChildren(node)).get(code);
      if (child) return child;
    }
    return this.root;
  }

  #buildChildren(parent: TrieNode<T>): Map<number, TrieNode<T>> {
    const children = new Map<number, TrieNode<T>>();
    for (const candidate of parent.candidates) {
      const code = candidate.literal.charCodeAt(parent.length);
      const child = children.get(code) ?? createNode<T>(parent.length + 1);
      children.set(code, child);
      if (candidate.literal.length > child.length) child.candidates.push(candidate);
      else child.pattern = candidate.pattern ?? child.pattern;
    }
    for (const [code, child] of children) {
      child.failureLink = this.getNextNode(parent.failureLink, code);
      child.pattern ??= child.failureLink.pattern;
    }
    parent.children = children;
    return children;
  }
}

function createNode<T>(length: number): TrieNode<T> {
  return { length, candidates: [], children: undefined, failureLink: undefined, pattern: undefined };
}
