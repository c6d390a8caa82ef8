import * as z from "zod";
import { WEIGHT_VERSION } from "./frames.ts";
import { getTokenId, tokenize } from "./tokenizer.ts";

/** The simulated server's launch options. */
export interface LaunchOptions {
  family: string;
  /** Cumulative unless SGLang is given `--incremental-streaming-output`. */
  frames: "incremental" | "cumulative";
  apiKey?: string;
  contextLength: number;
  /** SGLang's `--max-running-requests` plus its `--max-queued-requests`. The simulator runs all of them concurrently. */
  maxRequests?: number;
  /** SGLang's `--enable-return-routed-experts`. */
  routedExperts: boolean;
  /** SGLang's `--enable-cache-report`, without which `/v1/completions` counts no cached tokens. */
  cacheReport?: boolean;
  /** Paths that respond with 404, as they do behind a router that does not relay them. */
  missingRoutes?: string[];
}

export const tokenizeBody = z.object({ prompt: z.union([z.string(), z.array(z.string())]) });

/** Returns the responses of the GET routes by path. They depend only on the launch options. */
export function buildInfoResponses(options: LaunchOptions): Record<string, object> {
  const name = `simulated/${options.family}`;
  const parsers = { reasoning_parser: null, tool_call_parser: null };
  const model = { model_path: name, tokenizer_path: name, is_generation: true, weight_version: WEIGHT_VERSION };
  const card = { id: name, object: "model", owned_by: "sglang", root: name, max_model_len: options.contextLength };
  const server = {
    version: "1.0.1",
    model_path: name,
    served_model_name: name,
    context_length: options.contextLength,
    api_key: options.apiKey ? "<redacted>" : null,
    allow_auto_truncate: false,
    grammar_backend: "xgrammar",
    stream_interval: 1,
    enable_cache_report: options.cacheReport ?? false,
    ...parsers,
    incremental_streaming_output: options.frames === "incremental",
    enable_return_routed_experts: options.routedExperts,
  };
  return {
    "/v1/models": { object: "list", data: [card] },
    "/get_server_info": server,
    "/get_model_info": model,
    "/server_info": server,
    "/model_info": { ...model, ...parsers },
  };
}

export function buildTokenizeResponse(prompt: string | string[], { contextLength }: LaunchOptions): object {
  const tokens = [prompt].flat().map((text) => tokenize(text).map(getTokenId));
  const count = tokens.map((ids) => ids.length);
  const result = Array.isArray(prompt) ? { tokens, count } : { tokens: tokens[0], count: count[0] };
  return { ...result, max_model_len: contextLength };
}
