import { FAMILIES, findFamiliesByModelType } from "../../families/registry.ts";
import { type CheckTarget, sendProbeRequest } from "./probe-client.ts";
import { buildTextRequest } from "./probe-requests.ts";
import { type CheckResult, createFailedResult, createOkResult, createUnknownResult } from "./report.ts";
import { getSpecialTokens } from "./special-tokens.ts";
import { countTokens } from "./tokenizer.ts";

const WRONG_FAMILY_FIX =
  "Set the version's `family` to the model's own, or point it at a cluster that runs this family.";

/** A family matches if the tokenizer encodes each of its special tokens as one token. The model name is not used. */
export async function checkFamily(target: CheckTarget): Promise<CheckResult> {
  const { family, version } = target;
  // A family without tool-call markup matches any model, given that model's template.
  // DeepSeek's families share most special tokens, so only `model_type` distinguishes all of them.
  const candidates = family.supportsTools ? findFamiliesByModelType(target.modelType ?? "") : [];
  if (candidates.length > 0 && !candidates.includes(version.family)) {
    return createFailedResult(
      `The checkpoint's model_type is ${target.modelType}, which is the family ${candidates.join(" or ")}.`,
      WRONG_FAMILY_FIX,
    );
  }
  const isIdentifiedByType = candidates.length === 1;
  const familyTokens = getSpecialTokens(family, version.template);
  if (familyTokens.length === 0)
    return createUnknownResult("The template renders no special token that Sluice recognizes.");
  const otherFamilies = [...FAMILIES]
    .filter(([, other]) => other !== family && other.supportsTools)
    .map(([name, other]) => ({ name, tokens: getSpecialTokens(other) }));
  const allTokens = [...new Set([...familyTokens, ...otherFamilies.flatMap(({ tokens }) => tokens)])];
  const tokenCounts = await countTokens(target, allTokens);
  if (!tokenCounts && target.cluster.transport !== "chat") return checkFamilyByUsage(target, familyTokens);
  if (!tokenCounts) {
    return isIdentifiedByType
      ? createOkResult(`The checkpoint's model_type is ${target.modelType}.`)
      : createUnknownResult(
          "The upstream renders its own prompts, and exposes neither /v1/tokenize nor a model_type that identifies one family.",
        );
  }

  const findMissingTokens = (tokens: string[]): string[] =>
    tokens.filter((token) => tokenCounts[allTokens.indexOf(token)] !== 1);
  const otherMatches = otherFamilies
    .filter(({ tokens }) => findMissingTokens(tokens).length === 0)
    .map(({ name }) => name)
    .join(", ");
  const missing = findMissingTokens(familyTokens);
  if (missing.length > 0) {
    const suffix = otherMatches ? `It has those of ${otherMatches}.` : "It matches no supported family.";
    return createFailedResult(
      `The tokenizer lacks the special tokens ${missing.join(" ")}. ${suffix}`,
      WRONG_FAMILY_FIX,
    );
  }
  const ambiguityNote = otherMatches && ` So are those of ${otherMatches}, which this check cannot rule out.`;
  const suffix = isIdentifiedByType ? " The model_type also matches." : ambiguityNote;
  return createOkResult(`Each of the family's ${familyTokens.length} special tokens is one token.${suffix}`);
}

/** Without `/v1/tokenize`, infers the same from the prompt token count of a generation. */
async function checkFamilyByUsage(target: CheckTarget, familyTokens: string[]): Promise<CheckResult> {
  // Repeat each token, so that one that is split adds at least 2 tokens and cannot be mistaken for a BOS token.
  const tokens = familyTokens.flatMap((token) => [token, token]);
  const { promptTokens } = await sendProbeRequest(target, buildTextRequest("", 1), { segments: [tokens.join("")] });
  if (!promptTokens) return createUnknownResult("The cluster has no /v1/tokenize and reports no prompt tokens.");
  const detail = `A prompt of ${tokens.length} of the family's special tokens counted as ${promptTokens} tokens.`;
  return promptTokens <= tokens.length + 1 ? createOkResult(detail) : createFailedResult(detail, WRONG_FAMILY_FIX);
}
