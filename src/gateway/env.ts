import type { Snapshot } from "../config/snapshot.ts";
import type { RolloutBindings } from "../rollouts/client/sample-reporter.ts";
import type { WorkerContext } from "../runtime/context.ts";
import type { TelemetryBindings } from "../telemetry/client/telemetry-reporter.ts";
import type { KeyBindings } from "../tenants/client/key-cache.ts";
import type { LedgerBindings } from "../tenants/client/ledger-client.ts";

/** The part of `Control` that requests use. */
export interface SnapshotStore extends Rpc.DurableObjectBranded {
  /** Returns undefined if `knownRevision` is current. */
  snapshot(knownRevision: number | undefined): Snapshot | undefined;
}

/** The Worker's bindings. Besides these, there is a secret for each variable that the config names. */
export interface Env extends KeyBindings, LedgerBindings, RolloutBindings, TelemetryBindings, Record<string, unknown> {
  CONTROL: DurableObjectNamespace<SnapshotStore>;
  SLUICE_ADMIN_KEY?: string;
  /** Set when self-hosted. It authenticates the launcher. */
  SLUICE_LAUNCH_KEY?: string;
  /** Set when self-hosted. On Cloudflare, plain `fetch` cannot reach private addresses. */
  PUBLIC_INTERNET?: Fetcher;
}

export type GatewayContext = WorkerContext<Env>;
