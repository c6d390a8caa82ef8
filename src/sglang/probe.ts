import { type Cluster, callCluster } from "./cluster.ts";

const TIMEOUT_MS = 3000;
/**
 * Every engine and router serves this path, and it requires the API key. `/health` does not, and may generate a token.
 */
const PATH = "/v1/models";

/**
 * Returns why the cluster is unhealthy, or undefined if it is healthy. The text never quotes the cluster's response.
 */
export async function probeCluster(cluster: Cluster): Promise<string | undefined> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await callCluster(cluster, PATH, { signal });
    const list = (await response.json().catch(() => null)) as { data?: unknown } | null;
    signal.throwIfAborted();
    if (response.status === 401 || response.status === 403)
      return `it rejected the API key with status ${response.status}`;
    if (!response.ok) return `${PATH} returned status ${response.status}`;
    if (!Array.isArray(list?.data)) return `${PATH} did not return a list of models`;
    return list.data.length > 0 ? undefined : "it serves no model";
  } catch {
    return signal.aborted ? `${PATH} timed out after ${TIMEOUT_MS / 1000} s` : "it could not be reached";
  }
}
