// Codex parses `apply_patch` input more leniently than its Lark grammar says, and an unconstrained model relies on that.

const HEREDOC = /^<<(['"]?)EOF\1\n(.*)\nEOF$/s;

export function isPatchGrammar(grammar: string): boolean {
  return grammar.includes('"*** Begin Patch"');
}

/** Removes the deviations from the grammar that Codex accepts. For validation only: the client gets the original. */
export function normalizePatch(patch: string): string {
  return patch
    .trim()
    .replaceAll("\r\n", "\n")
    .replace(HEREDOC, "$2")
    .replace(/^(\*\*\* End of File\n)\n+/gm, "$1")
    .replace(/^\*\*\* Add File: .*\n(?=\*\*\*)/gm, "$&+\n")
    .replace(/\n(?=\n)/g, "\n ");
}
