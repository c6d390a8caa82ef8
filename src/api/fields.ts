// Schemas of the fields that all APIs share. Every number that is sent to a cluster is range-checked here.
import * as z from "zod";
import { EFFORT_LEVELS } from "../core/effort.ts";
import { createBadRequestError } from "../core/errors.ts";
import { formatPath } from "../core/json/format-path.ts";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../core/json/value.ts";

const toPlainNumber = (value: unknown): unknown => (value instanceof ExactNumber ? value.toJSON() : value);

/** Options for a check on array items: zod stops at the first invalid item only if the check sets `abort`. */
export const abortWithError = (error: string): { error: string; abort: true } => ({ error, abort: true });

export const numberField = (range: z.ZodNumber): z.ZodType<number> => z.preprocess(toPlainNumber, range);

/** Returns the input object itself, because a copy would lose its recorded key order. */
export const jsonObject = z.custom<JsonObject>(isJsonObject, "expected a JSON object");

export const maxTokens = numberField(z.int().min(1).max(4_194_304));
export const temperature = numberField(z.number().min(0).max(2));
export const topP = numberField(z.number().gt(0).max(1));
export const topK = numberField(z.int().min(-1).max(1_048_576));
/** The number of most likely tokens to return with each token's log probability. */
export const topLogprobs = numberField(z.int().min(0).max(20));

export const verbosity = z.literal("medium", "only medium is supported");
export const moderation = z.never("moderation is not supported");

/** Normalizes message content to an array of parts: a string becomes one text part, and "" or null becomes []. */
export const normalizeContent = (value: unknown): unknown =>
  value === "" || value == null ? [] : typeof value === "string" ? [{ type: "text", text: value }] : value;

export const stopStrings = z.preprocess(
  (value) => (typeof value === "string" ? [value] : value),
  z.array(z.string().max(1000)).max(16),
);

export const effort = z.preprocess(
  (value) => (value === "ultra" ? "max" : toPlainNumber(value)),
  z.union([z.enum(["none", ...EFFORT_LEVELS]), z.int().min(1, { abort: true }).max(100, { abort: true })], {
    error: `expected none, ${EFFORT_LEVELS.join(", ")}, or an integer from 1 to 100`,
  }),
);

/** A quote or line break in a name would terminate it early in the model's tool call markup. */
export const toolName = z
  .string()
  .regex(/^[^"\p{Cc}]{1,256}$/u, abortWithError("expected 1 to 256 characters, without quotes or line breaks"));

/** By default zod builds an issue for every invalid item of an array, at about 1 KB each. */
const FIRST_ISSUE_ONLY: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: true };

/**
 * Validates a request body. A top-level null is treated as omitted. Throws a 400 that names the first invalid field.
 */
export function parseRequest<Shape extends z.ZodType>(schema: Shape, body: Json): z.output<Shape> {
  if (!isJsonObject(body)) throw createBadRequestError(undefined, "The request body must be a JSON object.");
  for (const key in body) if (body[key] === null) delete body[key];
  const parsed = schema.safeParse(body, FIRST_ISSUE_ONLY);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues as [z.core.$ZodIssue];
  const param = formatPath(path);
  throw createBadRequestError(param, `${param}: ${message}`);
}
