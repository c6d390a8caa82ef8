// The admin API's response schemas. Routes are type-checked against them, and the CLI and the console import their
// types.
import * as z from "zod";
import { configSchema, tenantPolicySchema } from "../../config/schema.ts";
import { analysisResultsSchema, exclusionSchema } from "../../rollouts/analysis-results.ts";
import { rolloutSchema } from "../../rollouts/state-machine.ts";
import type { UsageCounts } from "../../tenants/usage-counts.ts";
import { cursorSchema, type Paged } from "./pages.ts";

export const MAX_NAMES_IN_DIFF = 100;

export const catalogSchema = configSchema.omit({ tenants: true });

const namesSchema = z.object({ count: z.int(), names: z.array(z.string()).describe(`The first ${MAX_NAMES_IN_DIFF}`) });
const changesSchema = z.object({ added: namesSchema, changed: namesSchema, removed: namesSchema });

const diffSchema = z.object({
  clusters: changesSchema,
  models: changesSchema,
  tenants: changesSchema,
  settings: changesSchema.describe("The other top-level keys"),
});
export type Diff = z.output<typeof diffSchema>;

export const applyResultSchema = z.object({
  version: z.int().describe("The active version"),
  changed: z.boolean().describe("Whether the config differs from the previous version"),
  diff: diffSchema,
});
export const versionSchema = z.object({ version: z.int(), at: z.iso.datetime(), actor: z.string(), diff: diffSchema });
/** Deliberately not a valid config: applying one page by mistake would remove the tenants of the other pages. */
export const configPageSchema = z.object({
  version: z.int(),
  catalog: catalogSchema,
  tenants: configSchema.shape.tenants,
  nextCursor: cursorSchema,
});

export type ApplyResult = z.output<typeof applyResultSchema>;
export type ConfigVersion = z.output<typeof versionSchema>;
export type ConfigPage = z.output<typeof configPageSchema>;

const sourceSchema = z.enum(["file", "api"]).describe("Whether a config declared it or the admin API created it");
export type Source = z.output<typeof sourceSchema>;

export const tenantSchema = z.object({
  id: z.string(),
  source: sourceSchema,
  suspended: z.boolean(),
  createdAt: z.iso.datetime(),
  policy: tenantPolicySchema,
});
export type TenantView = z.output<typeof tenantSchema>;

export const keySchema = z.object({
  id: z.string(),
  tenant: z.string(),
  source: sourceSchema,
  name: z.string().nullable(),
  createdAt: z.iso.datetime(),
  expiresAt: z.iso.datetime().nullable(),
  revokedAt: z.iso.datetime().nullable(),
});
export const mintedKeySchema = keySchema.extend({ key: z.string().describe("Shown only this once") });
export type KeyView = z.output<typeof keySchema>;
export type MintedKey = z.output<typeof mintedKeySchema>;

export const clusterSchema = z.object({
  id: z.string(),
  url: z.string(),
  region: z.string(),
  transport: z.string(),
  models: z.array(z.string()).describe("The models with a version on this cluster"),
  dedicated: z.boolean(),
  drained: z.boolean(),
});
export type ClusterView = z.output<typeof clusterSchema>;

const healthSchema = z.object({
  state: z.enum(["healthy", "failing", "unknown"]),
  detail: z.string().optional(),
  latencyMs: z.number().optional().describe("The probe's round trip, or else the mean time to first token"),
});
export type Health = z.output<typeof healthSchema>;

export const clusterWithHealthSchema = clusterSchema.extend({ health: healthSchema });
export type ClusterWithHealth = z.output<typeof clusterWithHealthSchema>;

export const rolloutViewSchema = rolloutSchema.extend({
  version: z.string().describe("The new version"),
  isRetired: z.boolean().optional().describe("The config has superseded it, so it cannot be rolled back"),
  excludedTenants: z
    .array(exclusionSchema)
    .default([])
    .describe("Tenants that the canary analysis moved to the stable version"),
});
export const rolloutDetailsSchema = rolloutViewSchema.extend(analysisResultsSchema.shape);
export type RolloutView = z.output<typeof rolloutViewSchema>;
export type RolloutDetails = z.output<typeof rolloutDetailsSchema>;

export const auditEntrySchema = z.object({
  id: z.int(),
  at: z.iso.datetime(),
  actor: z.string(),
  action: z.string(),
  target: z.string(),
  detail: z.record(z.string(), z.unknown()),
});
export type AuditEntry = z.output<typeof auditEntrySchema>;

export const importResultSchema = z.object({
  lines: z.int().describe("The number of the batch's last line, up to which the file is stored"),
  done: z.boolean().describe("Whether that was the file's last line"),
});
export type ImportResult = z.output<typeof importResultSchema>;

type UsageGroup = "tenant" | "key" | "model" | "version" | "day";
export type UsageRow = UsageCounts & Partial<Record<UsageGroup, string>>;

/** Its schema is in the module that reads the ledgers, which requires the Workers runtime. */
export interface UsagePage extends UsageCounts, Paged {
  from: string;
  to: string;
  groupBy: UsageGroup[];
  rows: UsageRow[];
}
