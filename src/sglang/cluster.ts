import type { ClusterConfig } from "../config/schema.ts";
import { SetupError } from "../core/errors.ts";

/** A cluster's config, with its secrets resolved from the environment. */
export interface Cluster extends ClusterConfig {
  id: string;
  headers: Headers;
  /** The strings to redact from error messages: its URL, host and credentials. */
  secrets: string[];
  /** Identifies the server in the discovery caches, across config revisions. */
  cacheKey: object;
  /** The current request's `waitUntil`, for a fetch that other requests share. Unset outside the Worker. */
  waitUntil?(task: Promise<unknown>): void;
}

export function resolveCluster(id: string, config: ClusterConfig, env: Record<string, unknown>): Cluster {
  const { host, hostname } = new URL(config.url);
  const secrets = [config.url, host, hostname];
  const readSecret = (name: string): string => {
    const value = env[name];
    if (typeof value !== "string" || value === "")
      throw new SetupError(`The cluster "${id}" needs the secret ${name}.`);
    secrets.push(value);
    return value;
  };
  const headers: Record<string, string> = { "content-type": "application/json" };
  if (config.apiKeyEnv) headers.authorization = `Bearer ${readSecret(config.apiKeyEnv)}`;
  for (const [header, name] of Object.entries(config.headersEnv)) headers[header] = readSecret(name);
  return { ...config, id, headers: new Headers(headers), secrets, cacheKey: {} };
}

/** Describes an error from `resolveCluster`. The runtime's message for an invalid header would quote the secret. */
export function describeSetupError(error: unknown): string {
  return error instanceof SetupError ? error.message : "one of its secrets is not a valid header value";
}

type ClusterRequest = Pick<RequestInit, "body" | "signal"> & { traceparent?: string };

/** Never follows a redirect, which would send the prompt and the secret headers to an unconfigured URL. */
export function callCluster(
  cluster: Cluster,
  path: string,
  { body, signal, traceparent }: ClusterRequest,
): Promise<Response> {
  const method = body ? "POST" : "GET";
  const headers = traceparent ? new Headers(cluster.headers) : cluster.headers;
  if (traceparent) headers.set("traceparent", traceparent);
  return fetch(cluster.url + path, { method, headers, body, signal, redirect: "manual" });
}
