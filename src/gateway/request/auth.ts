import { GatewayError } from "../../core/errors.ts";
import type { ApiKeyRecord } from "../../tenants/keys.ts";
import { ActiveConfig } from "../active-config.ts";
import type { GatewayContext } from "../env.ts";
import { isolate } from "../isolate.ts";

export interface AuthContext {
  key: ApiKeyRecord;
  config: ActiveConfig;
}

export function getApiKey(headers: Headers): string | null {
  return /^bearer\s+(.+)/i.exec(headers.get("authorization") ?? "")?.[1] ?? headers.get("x-api-key");
}

export async function authenticateRequest(worker: GatewayContext, headers: Headers): Promise<AuthContext> {
  isolate.lifecycle.assertReady(worker.env);
  const apiKey = getApiKey(headers);
  if (!apiKey) throw new GatewayError("unauthorized", "No API key was sent. Send it as `Authorization: Bearer KEY`.");
  const key = await isolate.keys.findKey(worker, apiKey);
  if (!key) throw new GatewayError("unauthorized", "The API key is not valid.");
  if (key.expiresAt !== undefined && key.expiresAt <= Date.now()) {
    throw new GatewayError("unauthorized", "The API key has expired.");
  }
  if (key.suspended) throw new GatewayError("forbidden", "This account is suspended.");
  return { key, config: await ActiveConfig.load(worker) };
}
