import type { TemplateSource } from "./source.ts";

/** Common forms of special tokens. Plain tags such as `<name>` are excluded, because they are frequent in source code. */
const COMMON_TOKEN_PATTERN =
  /<[|｜][^\s<>'"]+>|<[^\s<>'"]+[|｜]>|<\/?(?:[a-z]+(?:[_:][a-z]+)+|user|assistant|system)>|\[\/?[A-Z_]{3,}\]/g;

/** Extends `familyPattern` with the special tokens that the checkpoint lists or that its template contains. */
export function buildSpecialTokenPattern(familyPattern: RegExp, source: TemplateSource): RegExp {
  const { jinja, toolJinja = "", bosToken = "", eosToken = "", specialTokens = [] } = source;
  const tokens = new Set([
    ...specialTokens,
    bosToken,
    eosToken,
    ...((jinja + toolJinja).match(COMMON_TOKEN_PATTERN) ?? []),
  ]);
  const additionalPatterns = [...tokens]
    // A single-character token cannot be split.
    .filter((token) => [...token].length > 1 && token.match(familyPattern)?.[0] !== token)
    .map((token) => token.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  return new RegExp([familyPattern.source, ...additionalPatterns].join("|"), familyPattern.flags);
}
