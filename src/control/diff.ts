import type { Catalog } from "../config/schema.ts";
import { type Diff, MAX_NAMES_IN_DIFF } from "./contract/responses.ts";

export type Changes = Record<keyof Diff["tenants"], string[]>;

/** `before` yields names with JSON values, so that stored rows can be compared one at a time. */
export function computeChanges(before: Iterable<[string, string]>, after: Record<string, unknown>): Changes {
  const added = new Set(Object.keys(after));
  const changed: string[] = [];
  const removed: string[] = [];
  for (const [name, json] of before) {
    if (!added.delete(name)) removed.push(name);
    else if (json !== JSON.stringify(after[name])) changed.push(name);
  }
  return { added: [...added], changed, removed };
}

function summarizeChanges({ added, changed, removed }: Changes): Diff["tenants"] {
  const truncateNames = (names: string[]): Diff["tenants"]["added"] => ({
    count: names.length,
    names: names.slice(0, MAX_NAMES_IN_DIFF),
  });
  return { added: truncateNames(added), changed: truncateNames(changed), removed: truncateNames(removed) };
}

function diffRecords(before: Record<string, unknown>, after: Record<string, unknown>): Diff["tenants"] {
  return summarizeChanges(
    computeChanges(
      Object.entries(before).map(([name, value]) => [name, JSON.stringify(value)]),
      after,
    ),
  );
}

export function computeDiff(before: Catalog, after: Catalog, tenants: Changes): Diff {
  const getSettings = ({ clusters: _clusters, models: _models, ...settings }: Catalog): Record<string, unknown> =>
    settings;
  return {
    clusters: diffRecords(before.clusters, after.clusters),
    models: diffRecords(before.models, after.models),
    tenants: summarizeChanges(tenants),
    settings: diffRecords(getSettings(before), getSettings(after)),
  };
}
