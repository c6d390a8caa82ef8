import type { ClusterConfig } from "../config/schema.ts";
import type { Snapshot } from "../config/snapshot.ts";
import type { Cluster } from "../sglang/cluster.ts";
import type { GatewayContext } from "./env.ts";
import { isolate } from "./isolate.ts";

/** The current clusters and models, with the bindings and secrets of one request. */
export class ActiveConfig {
  static async load(context: GatewayContext): Promise<ActiveConfig> {
    return new ActiveConfig(await isolate.snapshot.get(context), context);
  }

  readonly snapshot: Snapshot;
  readonly #context: GatewayContext;

  private constructor(snapshot: Snapshot, context: GatewayContext) {
    this.snapshot = snapshot;
    this.#context = context;
  }

  /** Resolves secrets on use, so that a missing one fails only the cluster that needs it. */
  getCluster(id: string): Cluster {
    const { env, executionCtx } = this.#context;
    const cluster = isolate.clusters.resolve(id, this.snapshot.clusters[id] as ClusterConfig, env);
    return { ...cluster, waitUntil: (task) => executionCtx.waitUntil(task) };
  }

  fetchPublic(url: string, init: RequestInit): Promise<Response> {
    return this.#context.env.PUBLIC_INTERNET?.fetch(url, init) ?? fetch(url, init);
  }
}
