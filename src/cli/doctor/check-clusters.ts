import type { ClusterConfig, Config, VersionConfig } from "../../config/schema.ts";
import { SetupError } from "../../core/errors.ts";
import { getFamily } from "../../families/registry.ts";
import { type Cluster, resolveCluster } from "../../sglang/cluster.ts";
import { getCapabilities } from "../../sglang/discovery.ts";
import { UpstreamError } from "../../sglang/upstream-error.ts";
import { checkAccess, describeError } from "./access.ts";
import { checkCacheIsolation } from "./cache.ts";
import { fetchClusterInfo } from "./cluster-info.ts";
import { checkFamily } from "./family.ts";
import { checkGeneration } from "./generation.ts";
import { checkLaunchFlags } from "./launch-flags.ts";
import type { CheckTarget } from "./probe-client.ts";
import {
  type CheckResult,
  type ClusterIdentity,
  type ClusterReport,
  createFailedResult,
  createUnknownResult,
  createWarningResult,
  type Finding,
} from "./report.ts";
import { checkRouter, getTransportFix } from "./router.ts";
import { checkTokenizer } from "./tokenizer.ts";
import {
  checkChatGrammar,
  checkGrammar,
  checkReasoningParser,
  checkSpecialTokens,
  getGrammarFix,
} from "./tool-calls.ts";

type ClusterResults = Pick<ClusterReport, "identity" | "findings">;
type Check = (target: CheckTarget) => Promise<CheckResult>;

const RAW_CHECKS: Record<string, Check> = {
  family: checkFamily,
  tokenizing: checkTokenizer,
  grammars: checkGrammar,
  "special tokens": checkSpecialTokens,
  "cache isolation": checkCacheIsolation,
};

const CHAT_CHECKS: Record<string, Check> = {
  family: checkFamily,
  reasoning: checkReasoningParser,
  grammars: checkChatGrammar,
  "special tokens": checkSpecialTokens,
  "cache isolation": checkCacheIsolation,
};

/** Checks all clusters concurrently, each once for every family that a version expects it to serve. */
export function checkClusters({ clusters, models }: Config, env: NodeJS.ProcessEnv): Promise<ClusterReport[]> {
  const allVersions = Object.entries(models).flatMap(([model, { versions }]) =>
    Object.entries(versions).map(([name, version]) => ({ ...version, label: `${model}/${name}` })),
  );
  const reports = Object.entries(clusters).flatMap(([id, config]) => {
    const servedVersions = allVersions.filter((version) => version.clusters.includes(id));
    const families = servedVersions.length > 0 ? [...new Set(servedVersions.map(({ family }) => family))] : [undefined];
    return families.map(async (family) => {
      const versions = servedVersions.filter((version) => version.family === family);
      const serves = versions.map(({ label }) => label);
      const heading = { cluster: id, origin: new URL(config.url).origin, transport: config.transport, family, serves };
      return { ...heading, ...(await checkCluster(id, config, env, versions)) };
    });
  });
  return Promise.all(reports);
}

async function checkCluster(
  id: string,
  config: ClusterConfig,
  env: NodeJS.ProcessEnv,
  versions: VersionConfig[],
): Promise<ClusterResults> {
  const createAccessFailure = (result: CheckResult): ClusterResults => ({
    identity: {},
    findings: [{ check: "access", ...result }],
  });
  let cluster: Cluster;
  try {
    cluster = resolveCluster(id, config, env);
  } catch (error) {
    // Any other error comes from an invalid header value, and its message contains the secret.
    const cause =
      error instanceof SetupError ? error.message : "A secret of the cluster is not a valid HTTP header value.";
    return createAccessFailure(createFailedResult(cause, "Set the variables that `apiKeyEnv` and `headersEnv` name."));
  }
  const accessFailure = await checkAccess(cluster);
  if (accessFailure) return createAccessFailure(accessFailure);
  const { identity, findings } = await runChecks(cluster, versions);
  return { identity: redactSecrets(identity, cluster, env), findings };
}

async function runChecks(cluster: Cluster, versions: VersionConfig[]): Promise<ClusterResults> {
  const [{ identity, flags, modelType, modelCount }, capabilities] = await Promise.all([
    fetchClusterInfo(cluster),
    getCapabilities(cluster),
  ]);
  if (capabilities.router !== "unidentified") identity.router = capabilities.router;
  const [version] = versions;
  if (!version) {
    const unused = createWarningResult(
      "No version uses the cluster, so nothing was generated.",
      "List it in a version's `clusters`.",
    );
    return { identity, findings: [{ check: "config", ...unused }] };
  }
  const target = { cluster, capabilities, flags, modelType, version, family: getFamily(version.family) };
  const { result, frames } = await checkGeneration(target).catch((error) => ({
    result: convertErrorToResult(error, getTransportFix(target)),
    frames: undefined,
  }));
  const findings: Finding[] = [{ check: "generating", ...result }];
  if (modelCount > 1 && !cluster.model) {
    const ambiguousModel = createWarningResult(
      `The cluster lists ${modelCount} models, and Sluice uses the first.`,
      "Set `model` on the cluster.",
    );
    findings.push({ check: "config", ...ambiguousModel });
  }
  // The other checks also generate, so they would fail with the same error.
  const checks = result.verdict === "failed" ? {} : cluster.transport === "chat" ? CHAT_CHECKS : RAW_CHECKS;
  for (const [check, runCheck] of Object.entries<Check>(checks)) {
    const fix = check === "grammars" ? getGrammarFix(target) : "Look for the cause in the cluster's log.";
    findings.push({ check, ...(await runCheck(target).catch((error) => convertErrorToResult(error, fix))) });
  }
  const routerResult = result.verdict !== "failed" && checkRouter(target);
  if (routerResult) findings.push({ check: "router", ...routerResult });
  for (const flagResult of checkLaunchFlags(flags, cluster, versions))
    findings.push({ check: "launch flags", ...flagResult });
  return { identity: { ...identity, frames }, findings };
}

function convertErrorToResult(error: unknown, fix: string): CheckResult {
  if (!(error instanceof UpstreamError))
    return createFailedResult(`The request was interrupted: ${describeError(error)}.`, fix);
  if (error.kind === "busy")
    return createUnknownResult("The cluster's queue is full.", "Run `sluice doctor` again under lower load.");
  if (error.kind === "unfit") return createFailedResult(`This transport does not support ${error.message}.`, fix);
  return createFailedResult(`The request failed: ${error.message.replace(/\p{Cc}+/gu, " ").replace(/\.$/, "")}.`, fix);
}

/** Redacts the cluster's secrets from the strings that it reports, such as its model path. */
export function redactSecrets(
  identity: ClusterIdentity,
  { apiKeyEnv, headersEnv }: Cluster,
  env: NodeJS.ProcessEnv,
): ClusterIdentity {
  const keys = [apiKeyEnv, ...Object.values(headersEnv)].flatMap((name) => (name && env[name]?.trim()) || []);
  const redact = (text?: string): string | undefined =>
    keys.reduce((redacted, key) => redacted?.replaceAll(key, "[hidden]"), text);
  return { ...identity, model: redact(identity.model), version: redact(identity.version) };
}
