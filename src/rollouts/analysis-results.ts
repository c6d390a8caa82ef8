// The results of an analysis, as the admin API returns them. Field names are released.
import * as z from "zod";
import { summarySchema } from "./arm-stats.ts";

export const MAX_POINTS = 240;

const verdictSchema = z.object({ finding: z.enum(["worse", "no-worse", "undecided"]), reason: z.string() });
export type Verdict = z.output<typeof verdictSchema>;

export const exclusionSchema = z.object({ tenant: z.string(), reason: z.string() });
export type Exclusion = z.output<typeof exclusionSchema>;

const timelinePointSchema = z.object({ at: z.iso.datetime(), percent: z.number(), summary: summarySchema });
export const analysisResultsSchema = z.object({
  ruling: verdictSchema.describe("The verdict on the samples so far"),
  summary: summarySchema,
  timeline: z
    .array(timelinePointSchema)
    .describe(`Up to ${MAX_POINTS} summaries since the rollout started, oldest first`),
});
export type AnalysisResults = z.output<typeof analysisResultsSchema>;
