import type { Env } from "../gateway/env.ts";
import { createTooLargeError } from "../gateway/request/read-body.ts";
import { MAX_CONFIG_BYTES } from "./body.ts";
import { ControlClient } from "./control-client.ts";

/** Throws a `GatewayError` whose message lists the config's issues, one per line. */
export async function applyConfig(env: Env, config: unknown, actor: string): Promise<unknown> {
  const json = new TextEncoder().encode(JSON.stringify(config));
  if (json.length > MAX_CONFIG_BYTES) throw createTooLargeError(MAX_CONFIG_BYTES);
  return new ControlClient(env, actor).mutate("putConfig", { json });
}
