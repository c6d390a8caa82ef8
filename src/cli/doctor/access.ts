import { type Cluster, callCluster } from "../../sglang/cluster.ts";
import { CLUSTER_KEY_ENV } from "../options.ts";
import { type CheckResult, createFailedResult } from "./report.ts";

const TIMEOUT_MS = 10_000;

/** How the suggested fixes refer to a cluster's settings: `doctor` names config keys, and `init` names its flags. */
interface AccessHints {
  urlSetting: string;
  accessHeadersAction: string;
  missingKeyFix: string;
}

const CONFIG_HINTS: AccessHints = {
  urlSetting: "`url`",
  accessHeadersAction: "set `headersEnv`",
  missingKeyFix: `Set \`apiKeyEnv\` to the key's variable name, or with --cluster set ${CLUSTER_KEY_ENV}.`,
};

const ERROR_DESCRIPTIONS: Record<string, string> = {
  TimeoutError: "timed out",
  UND_ERR_CONNECT_TIMEOUT: "timed out",
  ECONNREFUSED: "connection refused",
  ENOTFOUND: "host name not found",
  ECONNRESET: "connection closed by the server",
  UND_ERR_SOCKET: "connection closed by the server",
  ERR_SSL_WRONG_VERSION_NUMBER: "the server uses http, not https",
  SyntaxError: "a frame was not JSON",
};

/**
 * Returns a failure if the cluster is unreachable or rejects the credentials. Requests `/v1/models`, because every
 * upstream has it and `/health` is unauthenticated.
 */
export async function checkAccess(cluster: Cluster, hints = CONFIG_HINTS): Promise<CheckResult | undefined> {
  let status: number;
  try {
    const response = await callCluster(cluster, "/v1/models", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    await response.body?.cancel();
    status = response.status;
  } catch (error) {
    return createFailedResult(
      `The cluster is unreachable: ${describeError(error)}.`,
      `Check ${hints.urlSetting}, and SGLang's --host and --port.`,
    );
  }
  if (status === 401) {
    return cluster.apiKeyEnv
      ? createFailedResult(
          `The cluster rejects the key in ${cluster.apiKeyEnv}.`,
          `Set ${cluster.apiKeyEnv} to the cluster's --api-key.`,
        )
      : createFailedResult("The cluster requires an API key.", hints.missingKeyFix);
  }
  if (status === 403 || (status >= 300 && status < 400)) {
    return createFailedResult(
      `The cluster returned status ${status}. Sluice does not follow redirects.`,
      `Set ${hints.urlSetting} to the final address. Behind a proxy such as Cloudflare Access, ${hints.accessHeadersAction}.`,
    );
  }
  if (status >= 502) {
    return createFailedResult(
      `The cluster returned status ${status}, which usually means that the server behind a proxy is down or still loading.`,
      "Wait until SGLang is ready, and check that the proxy or router reaches it.",
    );
  }
  return undefined;
}

/** Describes `error` by its code only. Its message could contain the URL or model output. */
export function describeError(error: unknown): string {
  const { name, cause } = error as Error & { cause?: { code?: string } };
  const code = cause?.code ?? name;
  return ERROR_DESCRIPTIONS[code] ?? code;
}
