import { type Cluster, callCluster } from "./cluster.ts";
import { classifyErrorResponse, UpstreamError } from "./upstream-error.ts";

const PATH = "/v1/tokenize";

/** Returns the response's `tokens`, or undefined if the cluster does not support the call. Throws only `UpstreamError`. */
export async function fetchTokens(cluster: Cluster, body: Uint8Array, timeoutSeconds: number): Promise<unknown> {
  const signal = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  try {
    const response = await callCluster(cluster, PATH, { body, signal });
    if (response.ok) return ((await response.json()) as { tokens?: unknown } | null)?.tokens;
    const { status } = response;
    const upstreamError = await classifyErrorResponse(cluster, response);
    if (upstreamError.kind === "busy" || status === 401 || (status >= 500 && status !== 501)) throw upstreamError;
    return undefined;
  } catch (error) {
    if (error instanceof UpstreamError) throw error;
    if (signal.aborted) throw new UpstreamError("failed", `${PATH} timed out after ${timeoutSeconds} s`);
    // A SyntaxError's message can quote the prompt.
    throw new UpstreamError("failed", `${PATH} failed: ${error instanceof SyntaxError ? "malformed JSON" : error}`);
  }
}
