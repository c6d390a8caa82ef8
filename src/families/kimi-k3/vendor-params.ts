import type { Conversation } from "../../core/conversation.ts";
import { createBadRequestError } from "../../core/errors.ts";

/** Moonshot's API has fixed values for most sampling parameters, and rejects other values. */
export function validateVendorParams({ sampling, choices }: Conversation): void {
  if ((sampling.temperature ?? 1) > 1)
    throw createBadRequestError("temperature", `temperature is ${sampling.temperature}; this model supports 0 to 1.`);
  for (const [param, requested, fixed] of [
    ["top_p", sampling.topP, 0.95],
    ["frequency_penalty", sampling.frequencyPenalty, 0],
    ["presence_penalty", sampling.presencePenalty, 0],
    ["n", choices, 1],
  ] as const) {
    if ((requested ?? fixed) !== fixed)
      throw createBadRequestError(param, `${param} is ${requested}; this model supports only ${fixed}.`);
  }
}
