// Settings of the emulation of Cloudflare's production behaviour, which local workerd does not have. It is written from
// Cloudflare's documentation and workerd's source, and has not been compared with a Cloudflare account.

export interface EmulationSettings {
  /** Replace the Worker's secrets. Isolates stay warm, and the Control object restarts, as after a deployment. */
  secrets?: Record<string, string>;
  /** The round-trip time of each call to a Durable Object. */
  objectLatencyMs?: number;
  /** Calls through these bindings fail, but only after the runtime's retries: 3 to 8.5 s. */
  unreachableBindings?: string[];
  /** How long background work may run after the response has ended. 30 s by default. */
  waitUntilTimeoutMs?: number;
  /**
   * The mock server for each hostname. Any other hostname fails to resolve. A host with an `originUrl` is in the
   * Worker's own zone: without `global_fetch_strictly_public`, a fetch goes there and not to `publicUrl`.
   */
  hosts?: Record<string, { publicUrl: string; originUrl?: string }>;
}

/** The first call to a Durable Object, which fixes its location. */
export interface ObjectCreation {
  binding: string;
  name: string;
  locationHint?: string;
  /** The path of the request that made the call. Undefined if another Durable Object made it. */
  requestPath?: string;
  createdAt: number;
}

export interface EmulationRecord {
  creations: ObjectCreation[];
  /** Fetches that waited for one of their request's six connections. */
  queuedFetchCount: number;
  /** Requests whose background work was still running at the `waitUntil` timeout. */
  cancelledRequestCount: number;
}

export const EMULATION_PATH = "/test/emulation";
