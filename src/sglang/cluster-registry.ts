import type { ClusterConfig } from "../config/schema.ts";
import { type Cluster, resolveCluster } from "./cluster.ts";
import { invalidateDiscovery } from "./discovery.ts";

interface Entry {
  config: ClusterConfig;
  cluster: Cluster;
  /** The environment variables that `cluster.headers` was built from. */
  variables: [name: string, value: unknown][];
}

/** An isolate's resolved clusters. Each keeps its discovery results for as long as its URL is the same. */
export class ClusterRegistry {
  readonly #entries = new Map<string, Entry>();

  /** `env` is the current request's, because Cloudflare can reuse an isolate after a secret changes. */
  resolve(id: string, config: ClusterConfig, env: Record<string, unknown>): Cluster {
    const previous = this.#entries.get(id);
    if (previous?.config === config && previous.variables.every(([name, value]) => env[name] === value)) {
      return previous.cluster;
    }

    const cluster = resolveCluster(id, config, env);
    if (previous?.config.url === config.url) {
      cluster.cacheKey = previous.cluster.cacheKey;
      // The cached responses may be 401s.
      if (String([...cluster.headers]) !== String([...previous.cluster.headers])) invalidateDiscovery(cluster);
    }
    const names = [config.apiKeyEnv ?? [], Object.values(config.headersEnv)].flat();
    this.#entries.set(id, { config, cluster, variables: names.map((name) => [name, env[name]]) });
    return cluster;
  }
}
