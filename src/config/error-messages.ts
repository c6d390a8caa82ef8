// Formats zod issues for operators. Messages quote only names, because any other value could be a pasted secret.
import { distance } from "fastest-levenshtein";
import * as z from "zod";

const TYPE_DESCRIPTIONS: Record<string, string> = {
  array: "a list, such as [a, b]",
  boolean: "true or false",
  int: "an integer",
  number: "a number in plain digits, such as 1500 or 0.25",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
  string: "a string",
};

/** Builds the message for an unknown `name`, and suggests the most similar of `known`. */
export function formatUnknownName(kind: string, name: string, known: string[]): string {
  const hint = known.length > 0 ? `; the nearest is "${findNearestName(name, known)}"` : "";
  return `unknown ${kind} ${JSON.stringify(name)}${hint}`;
}

/** A substring match in either direction ranks above any edit distance, so `eu-west` suggests `eu`. */
function findNearestName(name: string, known: string[]): string {
  const normalized = normalizeName(name);
  const scores = known.map(normalizeName).map((candidate) => {
    const editDistance = distance(normalized, candidate);
    const overlaps =
      Math.min(normalized.length, candidate.length) > 1 &&
      (candidate.includes(normalized) || normalized.includes(candidate));
    return overlaps ? editDistance / (editDistance + 1) : editDistance;
  });
  return known[scores.indexOf(scores.reduce((a, b) => Math.min(a, b)))] as string;
}

function normalizeName(name: string): string {
  return name.toLowerCase().replace(/[-_\s]/g, "");
}

/** Returns the issue's message, with one line for each unknown key, or undefined to use zod's default. */
export function formatZodIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is required";
  if (issue.input === null || issue.input === "") return "is empty: give it a value, or remove it";
  switch (issue.code) {
    case "invalid_type":
      return `expected ${TYPE_DESCRIPTIONS[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return formatInvalidValue(issue.input, issue.values.map(String));
    case "invalid_key":
      return issue.issues[0]?.message;
    case "too_small":
      return formatBound(issue.origin, issue.inclusive ? "at least" : "above", issue.minimum);
    case "too_big":
      return formatBound(issue.origin, issue.inclusive ? "at most" : "below", issue.maximum);
    case "unrecognized_keys": {
      const known = issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : [];
      return issue.keys.map((key) => formatUnknownKey(key, known)).join("\n");
    }
    default:
      return undefined;
  }
}

function formatInvalidValue(input: unknown, choices: string[]): string {
  const list = choices.join(", ");
  return typeof input === "string"
    ? `${formatUnknownName("value", input, choices)} (of ${list})`
    : `expected one of ${list}`;
}

function formatBound(origin: string, relation: string, bound: number | bigint): string {
  if (origin === "array") return `must list ${relation} ${bound}`;
  return `must be ${relation} ${bound}${origin === "string" ? " characters long" : ""}`;
}

function formatUnknownKey(key: string, known: string[]): string {
  // YAML reads `{ a: 1,000 }` as two keys, and `{ a:1 }` as one.
  if (/^\d+$/.test(key)) return "is read as a key, since a comma ends a value: write numbers as 1500 or 0.25";
  if (key.includes(":")) return "needs a space after its colon";
  return formatUnknownName("key", key, known);
}
