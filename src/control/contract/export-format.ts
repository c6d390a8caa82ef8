// The export format. Each line's checksum covers all earlier lines, which detects corruption and mixed files.
import { createHash } from "node:crypto";
import * as z from "zod";

/** Increment this when an exported table changes. */
export const EXPORT_FORMAT = 1;
export const JSON_LINES = "application/x-ndjson";

/**
 * In file order. Analyzers are read before the control object, so they have sent no verdict update that its rows lack.
 */
export const STORES = ["jury", "control", "metrics", "ledger"] as const;
export type Store = (typeof STORES)[number];

export const cellSchema = z.union([z.string(), z.number(), z.null()]);

const positionFields = { line: z.int().positive(), sum: z.string() };

export const lineSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("header"), format: z.int(), source: z.string(), ...positionFields }),
  z.strictObject({
    type: z.literal("rows"),
    store: z.enum(STORES),
    name: z.string(),
    table: z.string(),
    rows: z.array(z.record(z.string(), cellSchema)),
    ...positionFields,
  }),
  z.strictObject({ type: z.literal("end"), ...positionFields }),
]);

export type Line = z.output<typeof lineSchema>;
export type RowsLine = Extract<Line, { type: "rows" }>;
/** A position in an export: a line number and that line's checksum. */
export type ChecksumPosition = Pick<Line, "line" | "sum">;

export const START_POSITION: ChecksumPosition = { line: 0, sum: "" };

export function computeDigest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}

/** Returns the position of the line that contains `content` and follows `previous`. */
export function getNextPosition(previous: ChecksumPosition, content: object): ChecksumPosition {
  return { line: previous.line + 1, sum: computeDigest(previous.sum + JSON.stringify(content)) };
}
