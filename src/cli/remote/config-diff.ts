import { pluralize } from "../../core/format.ts";
import { colors, formatJson } from "../terminal/text.ts";

/** `before` is undefined for an addition, and `after` for a removal. */
export interface Change {
  path: string[];
  before?: unknown;
  after?: unknown;
}

const MAX_PRINTED_CHANGES = 200;
const MAX_VALUE_LENGTH = 100;
const CONTEXT_LENGTH = 20;

function isRecord(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Diffs objects recursively. An array is compared as one value, because its order matters. */
export function* diffValues(before: unknown, after: unknown, path: string[] = []): Generator<Change> {
  if (isRecord(before) && isRecord(after)) {
    const [oldValue, newValue] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    for (const key of new Set([...oldValue.keys(), ...newValue.keys()])) {
      yield* diffValues(oldValue.get(key), newValue.get(key), [...path, key]);
    }
  } else if (JSON.stringify(before) !== JSON.stringify(after)) yield { path, before, after };
}

export function formatChanges(changes: Change[]): string {
  if (changes.length === 0) return "Only the order of entries differs.";
  const removed = changes.filter(({ after }) => after === undefined);
  const added = changes.filter(({ before }) => before === undefined);
  const edited = changes.filter(({ before, after }) => before !== undefined && after !== undefined);
  // List removals first, so that truncation at `MAX_PRINTED_CHANGES` does not hide them.
  const lines = [...removed, ...edited, ...added].slice(0, MAX_PRINTED_CHANGES).flatMap(formatChange);
  if (changes.length > MAX_PRINTED_CHANGES)
    lines.push(`… and ${pluralize(changes.length - MAX_PRINTED_CHANGES, "more change")}, which --json lists.`);
  return `${lines.join("\n")}\n\n${added.length} to add, ${edited.length} to change, ${removed.length} to remove.`;
}

function formatChange({ path, before, after }: Change): string[] {
  const name = path.join(".");
  if (after === undefined)
    return [colors.red(isRecord(before) ? `- ${name}` : `- ${name}: ${truncateText(formatJson(before, 0))}`)];
  if (before === undefined) return formatAddition(name, after).map(colors.green);
  const [oldValue, newValue] = [formatJson(before, 0), formatJson(after, 0)];
  const isLong = Math.max(oldValue.length, newValue.length) > MAX_VALUE_LENGTH;
  const items = isLong && Array.isArray(before) && Array.isArray(after) ? formatArrayDiff(name, before, after) : [];
  if (items.length > 0) return items;
  const start = isLong ? Math.max(0, getCommonPrefixLength(oldValue, newValue) - CONTEXT_LENGTH) : 0;
  return [colors.yellow(`~ ${name}: ${truncateText(oldValue, start)} → ${truncateText(newValue, start)}`)];
}

function formatAddition(name: string, value: unknown): string[] {
  if (!isRecord(value)) return [`+ ${name}: ${truncateText(formatJson(value, 0))}`];
  const nonEmptyEntries = Object.entries(value).filter(
    ([, item]) => typeof item !== "object" || Object.keys(item).length > 0,
  );
  return [`+ ${name}`, ...nonEmptyEntries.map(([key, item]) => `+   ${key}: ${truncateText(formatJson(item, 0))}`)];
}

function formatArrayDiff(name: string, before: unknown[], after: unknown[]): string[] {
  const formatMissingItems = (items: unknown[], others: Set<unknown>): string[] =>
    items.filter((item) => !others.has(item)).map((item) => `${name}[]: ${truncateText(formatJson(item, 0))}`);
  return [
    ...formatMissingItems(before, new Set(after)).map((line) => colors.red(`- ${line}`)),
    ...formatMissingItems(after, new Set(before)).map((line) => colors.green(`+ ${line}`)),
  ];
}

function getCommonPrefixLength(left: string, right: string): number {
  let length = 0;
  while (length < left.length && left[length] === right[length]) length++;
  return length;
}

function truncateText(text: string, start = 0): string {
  const end = start + MAX_VALUE_LENGTH;
  return `${start > 0 ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
}
