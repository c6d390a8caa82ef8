import { readdirSync, readFileSync } from "node:fs";
import { marked, type Token, type Tokens } from "marked";

export const PAGES = [...readdirSync("."), ...readdirSync("docs").map((name) => `docs/${name}`)].filter((name) =>
  name.endsWith(".md"),
);

/** Every token of a page, nested ones included, in order. */
export function parseTokens(page: string) {
  const tokens: Token[] = [];
  marked.walkTokens(marked.lexer(readFileSync(page, "utf8")), (token) => void tokens.push(token));
  return tokens;
}

export const getCodeBlocks = (page: string, language: string) =>
  parseTokens(page)
    .filter((token): token is Tokens.Code => token.type === "code" && token.lang === language)
    .map(({ text }) => text);
