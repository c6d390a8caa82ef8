import * as fc from "fast-check";
import { expect, it } from "vitest";
import * as z from "zod";
import { TRANSPORTS } from "../../../src/sglang/select-transport.ts";
import type { UpstreamRequest } from "../../../src/sglang/transport.ts";
import { buildStreamArbitrary, FUZZ_TRANSPORTS, type FuzzTransport } from "../../support/fuzz/frames.ts";
import { defineFuzzTest } from "../../support/fuzz/fuzz.ts";

/** Counts are added to the ledger, and the other fields are sent to the client. */
const countSchema = z.int().nonnegative();
const tokenLogprobSchema = z.object({
  token: z.string(),
  logprob: z.number().or(z.literal([null, Infinity, -Infinity])),
});
const frameSchema = z.object({
  text: z.string(),
  parsed: z.array(z.union([z.object({ text: z.string() }), z.object({ name: z.string() })])).optional(),
  promptTokens: countSchema,
  cachedTokens: countSchema,
  completionTokens: countSchema,
  logprobs: z.array(tokenLogprobSchema.extend({ alternatives: z.array(tokenLogprobSchema) })).nullish(),
  finish: z.enum(["stop", "length"]).optional(),
});

const mode = fc.constantFrom("incremental", "incremental", "cumulative", undefined);

function createDecoder(transport: FuzzTransport, frames: string | undefined) {
  const request = { cluster: { frames, secrets: [] }, capabilities: {}, prompt: { estimatedTokens: 9 }, params: {} };
  return TRANSPORTS[transport].createDecoder(request as unknown as UpstreamRequest);
}

/** Returns the frames that are decoded before the first error. */
function decodeStream(transport: FuzzTransport, stream: string[], frameMode: string | undefined) {
  const decoder = createDecoder(transport, frameMode);
  const frames: unknown[] = [];
  try {
    for (const data of stream) frames.push(decoder.decode(data));
  } catch {
    // Any error from a decoder counts as a cluster failure; test/integration/fuzz covers that.
  }
  return frames.filter(Boolean);
}

for (const transport of FUZZ_TRANSPORTS) {
  const cases = fc.tuple(buildStreamArbitrary(transport), mode);

  defineFuzzTest(`${transport} decodes only valid frames until it throws`, 1000, cases, ([stream, frameMode]) => {
    for (const frame of decodeStream(transport, stream, frameMode))
      expect(frameSchema.safeParse(frame).error?.issues).toBeUndefined();
  });

  // The property above would also hold for a decoder that always throws.
  it(`${transport} decodes frames from many of the generated streams`, async () => {
    const samples = await fc.sample(cases, { seed: 1, numRuns: 100 });
    const decodable = [...samples].filter(
      ([stream, frameMode]) => decodeStream(transport, stream, frameMode).length > 0,
    );
    expect(decodable.length).toBeGreaterThan(15);
  });
}

it.each([false, 0, ""])("generate treats %j as no logprobs", (output_token_logprobs) => {
  const data = JSON.stringify({ text: "Hi", meta_info: { completion_tokens: 1, output_token_logprobs } });
  expect(createDecoder("generate", "incremental").decode(data)).toMatchObject({ text: "Hi", logprobs: undefined });
});
