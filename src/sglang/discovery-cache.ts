import pTimeout from "p-timeout";
import type * as z from "zod";
import { type Cluster, callCluster } from "./cluster.ts";

/** A conclusive response of a discovery route. */
export interface DiscoveryResponse<Body> {
  status: number;
  /** Only the fields in the route's schema, since the full body can contain the cluster's keys. Set for a valid 2xx. */
  body?: Body;
  /** `error.code` of an error response. */
  errorCode?: unknown;
}

interface Entry<Body> {
  /** The last conclusive response. A failed fetch never replaces it. */
  response?: DiscoveryResponse<Body>;
  /** From this time on, a request starts a fetch. */
  refreshAt: number;
  /** From this time on, a request also waits for the fetch. */
  expiresAt: number;
  /** The cache namespaces whose requests have failed since the last fetch. These wait even before `expiresAt`. */
  failedNamespaces: Set<string>;
  /** The last fetch timed out. */
  hasTimedOut: boolean;
  pending?: { done: Promise<void>; startedAt: number };
}

const REFRESH_INTERVAL_MS = 60_000;
const MAX_AGE_MS = 2 * REFRESH_INTERVAL_MS;
const RETRY_INTERVAL_MS = 1000;
/** How long after its start requests wait for a fetch. A slower fetch completes in the background. */
const MAX_WAIT_MS = 10_000;
/** Enough for a route that has recovered, and short for one that never responds. */
const MAX_WAIT_AFTER_TIMEOUT_MS = 1000;

/** A single-flight, stale-while-revalidate cache of one GET route, for each cluster. */
export class DiscoveryCache<Body> {
  readonly #entries = new WeakMap<Cluster["cacheKey"], Entry<Body>>();
  readonly #path: string;
  readonly #schema: z.ZodType<Body>;
  readonly #timeoutMs: number;

  constructor(path: string, schema: z.ZodType<Body>, timeoutMs = 5000) {
    this.#path = path;
    this.#schema = schema;
    this.#timeoutMs = timeoutMs;
  }

  /** Returns undefined if the route has never given a conclusive response. Never rejects. */
  async get(cluster: Cluster, namespace = ""): Promise<DiscoveryResponse<Body> | undefined> {
    const entry = this.#getEntry(cluster);
    const now = Date.now();
    if (now >= entry.refreshAt) this.#startFetch(cluster, entry, now);
    if (entry.pending && (now >= entry.expiresAt || entry.failedNamespaces.has(namespace))) {
      const milliseconds =
        entry.pending.startedAt + (entry.hasTimedOut ? MAX_WAIT_AFTER_TIMEOUT_MS : MAX_WAIT_MS) - now;
      // The fetch may belong to another request, and workerd fails a request that has no I/O or timer of its own.
      if (milliseconds > 0) await pTimeout(entry.pending.done, { milliseconds, message: false });
    }
    return entry.response;
  }

  /**
   * Makes the next request start a fetch. The last response remains the fallback. A request can cause its own failure,
   * so if `namespace` is given, only requests of that cache namespace wait for the fetch.
   */
  invalidate(cluster: Cluster, namespace?: string): void {
    const entry = this.#getEntry(cluster);
    if (namespace === undefined) entry.expiresAt = 0;
    else entry.failedNamespaces.add(namespace);
    if (!entry.pending) entry.refreshAt = 0;
  }

  #getEntry({ cacheKey }: Cluster): Entry<Body> {
    let entry = this.#entries.get(cacheKey);
    if (!entry) {
      entry = { refreshAt: 0, expiresAt: 0, failedNamespaces: new Set(), hasTimedOut: false };
      this.#entries.set(cacheKey, entry);
    }
    return entry;
  }

  #startFetch(cluster: Cluster, entry: Entry<Body>, startedAt: number): void {
    // A request fails over after `firstTokenSeconds`, and must not leave this fetch holding one of its six connections.
    const timeoutMs = Math.min(this.#timeoutMs, Math.ceil(cluster.timeouts.firstTokenSeconds * 1000));
    const signal = AbortSignal.timeout(timeoutMs);
    const done = this.#fetchResponse(cluster, signal).then((response) => {
      const now = Date.now();
      entry.pending = undefined;
      entry.hasTimedOut = !response && signal.aborted;
      entry.refreshAt = now + (response ? REFRESH_INTERVAL_MS : RETRY_INTERVAL_MS);
      // Discovery fails too, so the cluster is down and may restart with other flags.
      if (!response && !entry.hasTimedOut && entry.failedNamespaces.size > 0) entry.expiresAt = 0;
      entry.failedNamespaces.clear();
      if (!response) return;
      entry.response = response;
      entry.expiresAt = now + MAX_AGE_MS;
    });
    entry.pending = { done, startedAt };
    // Takes effect only if the runtime cancels the owning request, so that `done` never resolves.
    entry.refreshAt = startedAt + timeoutMs + RETRY_INTERVAL_MS;
    cluster.waitUntil?.(done);
  }

  /** Returns undefined on a timeout, network error, 408, 429 or 5xx. These do not count against cluster health. */
  async #fetchResponse(cluster: Cluster, signal: AbortSignal): Promise<DiscoveryResponse<Body> | undefined> {
    try {
      const response = await callCluster(cluster, this.#path, { signal });
      const { status } = response;
      const json = await response.json().catch((error: unknown) => {
        if (error instanceof SyntaxError) return null;
        throw error;
      });
      if (status === 408 || status === 429 || (status >= 500 && status !== 501)) return undefined;
      if (response.ok) return { status, body: this.#schema.safeParse(json).data };
      return { status, errorCode: (json as { error?: { code?: unknown } } | null)?.error?.code };
    } catch {
      return undefined;
    }
  }
}
