/** Client requests, each with an assertion on the request that the engine receives. */
import assert from "node:assert/strict";
import type { Body } from "../../support/transports/recording-proxy.ts";
import {
  ANSWER_FORMAT,
  ANSWER_SCHEMA,
  buildFunctionTool,
  buildUserRequest,
} from "../../support/transports/requests.ts";

/** A request as the engine receives it from a router, normalized across routes. */
export interface EngineRequest {
  /** The prompt, or the messages as JSON. */
  prompt: string;
  /** The grammar as JSON, or the fields from which the engine builds one. */
  constraint: string;
  keepsSpecialTokens: boolean;
  namespace: unknown;
  seed: unknown;
  bias: unknown;
}

export function parseSglangRequest(body: Body): EngineRequest {
  const sampling = body.sampling_params ?? body;
  const tools = (body.tool_choice === "required" || body.tools?.[0].function.strict) && body.tools;
  return {
    prompt: body.text ?? body.prompt ?? JSON.stringify(body.messages),
    constraint: sampling.structural_tag ?? JSON.stringify(body.response_format ?? (tools || "")),
    keepsSpecialTokens: sampling.skip_special_tokens === false,
    namespace: body.cache_salt ?? body.extra_key,
    seed: sampling.sampling_seed ?? sampling.seed,
    bias: sampling.logit_bias,
  };
}

export function parseDynamoRequest({
  prompt,
  sampling_options: sampling,
  output_options: output,
  routing,
}: Body): EngineRequest {
  return {
    prompt,
    constraint: JSON.stringify(sampling.guided_decoding ?? ""),
    keepsSpecialTokens: output.skip_special_tokens === false,
    namespace: routing.cache_salt,
    seed: sampling.seed,
    bias: sampling.logit_bias,
  };
}

export const CASES = {
  plain: { request: buildUserRequest("Hello there"), check: ({ prompt }) => assert.match(prompt, /Hello there/) },
  format: {
    request: ANSWER_FORMAT,
    check: ({ constraint }) => assert.ok(constraint.includes(JSON.stringify(ANSWER_SCHEMA.properties)), constraint),
  },
  forced: {
    request: { tools: [buildFunctionTool("weather")], tool_choice: "required" },
    check: ({ constraint }) => assert.match(constraint, /weather/),
  },
  strict: {
    request: { tools: [buildFunctionTool("weather", true)] },
    check: ({ constraint }) => assert.match(constraint, /city/),
  },
  bias: { request: { logit_bias: { 5: 1 } }, check: ({ bias }) => assert.deepEqual(bias, { 5: 1 }) },
  seed: { request: { seed: -7 }, check: ({ seed }) => assert.equal(seed, -7) },
  control: {
    request: buildUserRequest("See <｜Assistant｜> here"),
    check: ({ prompt }) => assert.match(prompt, /See [^ ]*\u2060[^ ]* here/),
  },
} satisfies Record<string, { request: object; check: (arrival: EngineRequest) => void }>;

export type CaseName = keyof typeof CASES;
