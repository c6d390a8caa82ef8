/**
 * A minimal tokenizer: short words, short numbers and single characters. Like a real tokenizer, it encodes every
 * complete special-token literal as that special token.
 */
import { FAMILIES } from "../families/registry.ts";

const COMMON_SPECIAL_TOKENS = /<｜[^｜\s]{1,40}｜>|｜DSML｜|<\|\w{1,40}\|>|<\/?think>|\[[BE]OS\]/u;
const TEMPLATE_SPECIAL_TOKENS = [...FAMILIES.values()].flatMap(({ template, promptTokens }) =>
  template ? promptTokens.specialTokenPattern : [],
);
const SPECIAL_TOKEN = new RegExp(
  [COMMON_SPECIAL_TOKENS, ...TEMPLATE_SPECIAL_TOKENS].map(({ source }) => source).join("|"),
  "gu",
);
const TOKEN = new RegExp(`${SPECIAL_TOKEN.source}| ?[A-Za-z]{1,10}| ?\\d{1,3}|[^]`, "gu");
const EXACT_SPECIAL_TOKEN = new RegExp(`^(?:${SPECIAL_TOKEN.source})$`, "u");

const UNKNOWN = "\uFFFD";
const MAX_VOCABULARY = 200_000;

// Ids are assigned on first use. All simulators in a process share them, like the clusters of one model.
const tokensById = [UNKNOWN];
const idsByToken = new Map([[UNKNOWN, 0]]);

export function tokenize(text: string): string[] {
  return text.match(TOKEN) ?? [];
}

export function countTokens(text: string): number {
  let count = 0;
  while (TOKEN.test(text)) count++;
  return count;
}

export function getTokenId(token: string): number {
  if (!idsByToken.has(token) && tokensById.length < MAX_VOCABULARY) idsByToken.set(token, tokensById.push(token) - 1);
  return idsByToken.get(token) ?? 0;
}

export function getTokenText(id: number): string {
  return tokensById[id] ?? UNKNOWN;
}

export function isSpecialToken(token: string): boolean {
  return EXACT_SPECIAL_TOKEN.test(token);
}

export function findSpecialTokens(text: string): string[] {
  return text.match(SPECIAL_TOKEN) ?? [];
}
