import * as z from "zod";
import { choicesFields } from "../choices-request.ts";
import * as field from "../fields.ts";

/** Many clients send a single prompt as a one-element array. */
const prompt = z.preprocess(
  (value) => (Array.isArray(value) && value.length === 1 ? value[0] : value),
  z
    .string("expected one string: multiple prompts and token ids are not supported")
    .min(1, "expected a non-empty string"),
);

export const completionRequest = z.compile(
  z.object({
    model: z.string(),
    prompt,
    ...choicesFields.shape,
    logprobs: field.topLogprobs.optional(),
    best_of: choicesFields.shape.n,
    echo: z.literal(false, "the prompt cannot be echoed or scored").optional(),
    suffix: z.literal("", "not supported: put the model's fill-in-the-middle tokens in prompt").optional(),
    response_format: z.object({ type: z.literal("text", "a raw prompt's output cannot be constrained") }).optional(),
  }),
);

export type CompletionRequest = z.output<typeof completionRequest>;
