// A tenant's own `limits` replace all of `defaults.limits`. So that setting one limit does not remove the others, the
// admin API fills them in from the defaults when it writes the policy.
import * as z from "zod";
import { type Limits, tenantPolicySchema } from "../config/schema.ts";
import { mergePatch } from "./merge-patch.ts";

const DEFAULT = "default";

const limitEntries = Object.entries(tenantPolicySchema.shape.limits.unwrap().shape);

export const limitsPatchSchema = z
  .strictObject(
    Object.fromEntries(
      limitEntries.map(([name, limit]) => [
        name,
        z
          .union([limit.unwrap(), z.null(), z.literal(DEFAULT)], { error: `expected a number, null or "${DEFAULT}"` })
          .optional()
          .describe(`${limit.description}. null is no limit, and "${DEFAULT}" is the value in defaults.limits`),
      ]),
    ),
  )
  .describe("A limit that is omitted takes its value from defaults.limits. {} is no limits");

type LimitsPatch = z.output<typeof limitsPatchSchema>;

/** `current` and the result are undefined for a tenant that inherits `defaults`. */
export function patchLimits(
  current: Limits | undefined,
  patch: LimitsPatch | null | undefined,
  defaults: Limits = {},
): Limits | undefined {
  if (patch === undefined) return current;
  if (patch === null) return undefined;
  const entries = Object.entries(patch) as [keyof Limits, LimitsPatch[string]][];
  if (entries.length === 0) return current ?? {};
  const resolved = entries.map(([name, value]) => [name, value === DEFAULT ? (defaults[name] ?? null) : value]);
  const limits = mergePatch(current ?? defaults, Object.fromEntries(resolved)) as Limits;
  const isReset = entries.every(([, value]) => value === DEFAULT) && areLimitsEqual(limits, defaults);
  return isReset ? undefined : limits;
}

function areLimitsEqual(left: Limits, right: Limits): boolean {
  return (Object.keys({ ...left, ...right }) as (keyof Limits)[]).every((name) => left[name] === right[name]);
}
