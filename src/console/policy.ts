// Formats a tenant's policy for display, and parses one from form values. Pure.
import type { Limits, TenantPolicy } from "../config/schema.ts";
import type { FormValues } from "./components/form.tsx";
import { formatInteger, formatUsd } from "./format.ts";

export const LIMIT_FIELDS: Record<keyof Limits, { title: string; describe(limit: number): string }> = {
  requestsPerMinute: { title: "Requests per minute", describe: (limit) => `${formatInteger(limit)} requests/min` },
  tokensPerMinute: { title: "Tokens per minute", describe: (limit) => `${formatInteger(limit)} tokens/min` },
  concurrency: { title: "Concurrent requests", describe: (limit) => `${formatInteger(limit)} concurrent` },
  monthlyUsd: { title: "US dollars per month", describe: (limit) => `${formatUsd(limit)}/month` },
};

/** A comma is accepted only as a thousands separator: "1,5" must not parse as 15. */
const AMOUNT_PATTERN = /^\$?(\d+|\d{1,3}([, _]\d{3})+)(\.\d+)?$/;

export function describeLimits({ limits }: TenantPolicy): string {
  if (!limits) return "Default";
  const descriptions = Object.entries(limits).map(([name, limit]) =>
    LIMIT_FIELDS[name as keyof Limits].describe(limit),
  );
  return descriptions.join(", ") || "None";
}

/** A blank field is omitted, so that the config's default applies. A limit of "none" is sent as null. */
export function parsePolicy(fields: FormValues): object {
  const limits = Object.entries(LIMIT_FIELDS).flatMap(([name, { title }]): [string, number | null][] => {
    const text = fields[name]?.trim();
    if (!text) return [];
    if (text.toLowerCase() === "none") return [[name, null]];
    if (!AMOUNT_PATTERN.test(text))
      throw new Error(`${title}: expected a number, such as 1500, or "none", but got "${text}".`);
    return [[name, Number(text.replace(/[^\d.]/g, ""))]];
  });
  return {
    models: parseNameList(fields.models),
    regions: parseNameList(fields.regions),
    limits: limits.length > 0 ? Object.fromEntries(limits) : undefined,
  };
}

function parseNameList(list = ""): string[] | undefined {
  const names = list.split(",").flatMap((name) => name.trim() || []);
  return names.length > 0 ? names : undefined;
}
