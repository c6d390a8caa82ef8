// Detects a cluster's family, transport and frame mode, using the checks of `doctor`.
import * as z from "zod";
import type { ClusterConfig } from "../../config/schema.ts";
import { SetupError } from "../../core/errors.ts";
import { FAMILIES, getFamily } from "../../families/registry.ts";
import { type Cluster, resolveCluster } from "../../sglang/cluster.ts";
import { getCapabilities } from "../../sglang/discovery.ts";
import { UpstreamError } from "../../sglang/upstream-error.ts";
import { buildSimulatedVersion } from "../../simulator/mock-template/template.ts";
import { checkAccess, describeError } from "../doctor/access.ts";
import { redactSecrets } from "../doctor/check-clusters.ts";
import { fetchClusterInfo, fetchJson } from "../doctor/cluster-info.ts";
import { checkFamily } from "../doctor/family.ts";
import { checkGeneration, type GenerationCheckResult } from "../doctor/generation.ts";
import { checkLaunchFlags } from "../doctor/launch-flags.ts";
import type { CheckTarget } from "../doctor/probe-client.ts";
import { type CheckResult, type ClusterIdentity, createFailedResult } from "../doctor/report.ts";
import { getTransportFix } from "../doctor/router.ts";
import { CommandError } from "../errors.ts";
import { CLUSTER_KEY_ENV } from "../options.ts";
import { type ClusterInput, getClusterKeyEnvName } from "./cluster-flags.ts";

export interface ProbedCluster extends ClusterInput {
  family: string;
  identity: ClusterIdentity;
  weightVersion?: string;
  /** Warnings for the `init` report. */
  warnings: string[];
}

/** Selects the family of cluster `id` when detection matches no family, or more than one. */
type FamilySelector = (id: string, matchingFamilies: string[]) => Promise<string>;

const weightVersionSchema = z.object({ weight_version: z.coerce.string().regex(/^[\w.-]{1,200}$/) });

export async function probeCluster(
  input: ClusterInput,
  env: NodeJS.ProcessEnv,
  selectFamily: FamilySelector,
): Promise<ProbedCluster> {
  const { id } = input;
  const cluster = await resolveAndCheckAccess(input, env);
  const [{ identity, flags, modelType }, capabilities, modelInfo] = await Promise.all([
    fetchClusterInfo(cluster),
    getCapabilities(cluster),
    fetchJson(cluster, "/model_info", weightVersionSchema),
  ]);
  if (!identity.model)
    throw new CommandError(`Cluster ${id} responds, but reports no model. Check that --cluster is an SGLang URL.`);
  const transport: ClusterConfig["transport"] =
    capabilities.router === "dynamo" || capabilities.grpcWorkers ? "chat" : "generate";
  const createTarget = (name: string): CheckTarget => ({
    cluster: { ...cluster, transport },
    capabilities,
    flags,
    modelType,
    family: getFamily(name),
    // The checkpoint's template may not be available yet. The mock template is enough to detect special tokens and the
    // frame mode.
    version: { ...buildSimulatedVersion(name), clusters: [id], strict: false, returnRoutedExperts: false },
  });

  const family = input.family ?? (await detectFamily(id, createTarget, selectFamily));
  const target = createTarget(family);
  const familyResult = input.family && target.family.supportsTools ? await tryCheckFamily(target) : undefined;
  if (familyResult?.verdict === "failed")
    throw new CommandError(`${id} does not run the family ${family}. ${familyResult.detail}`);

  const { result, frames } = await probeGeneration(target);
  // A failed check returns `frames` only when the observed frame mode differs from the expected one.
  const needsFramesOverride = result.verdict === "failed" && frames !== undefined && frames !== capabilities.frames;
  const generationResult = needsFramesOverride
    ? (await probeGeneration({ ...target, cluster: { ...target.cluster, frames } })).result
    : result;
  return {
    ...input,
    config: { ...input.config, transport, frames: needsFramesOverride ? frames : undefined },
    family,
    identity: redactSecrets({ ...identity, frames }, cluster, env),
    weightVersion: modelInfo?.weight_version,
    warnings: [generationResult, ...checkLaunchFlags(flags, cluster, [])].flatMap(({ detail, fix }) =>
      fix ? [`${id}: ${detail} ${fix}`] : [],
    ),
  };
}

async function resolveAndCheckAccess({ id, config }: ClusterInput, env: NodeJS.ProcessEnv): Promise<Cluster> {
  let cluster: Cluster;
  try {
    cluster = resolveCluster(id, config, env);
  } catch (error) {
    // Any other error comes from an invalid header value, and its message contains the secret.
    throw new CommandError(
      error instanceof SetupError ? error.message : `A secret of cluster ${id} is not a valid HTTP header value.`,
    );
  }
  const accessFailure = await checkAccess(cluster, {
    urlSetting: "--cluster",
    accessHeadersAction: "pass --access",
    missingKeyFix: `Set ${CLUSTER_KEY_ENV}, or ${getClusterKeyEnvName(id)} for this cluster only.`,
  });
  if (!accessFailure) return cluster;
  throw new CommandError(`${id} (${new URL(config.url).origin}): ${accessFailure.detail} ${accessFailure.fix}`);
}

async function detectFamily(
  id: string,
  createTarget: (name: string) => CheckTarget,
  selectFamily: FamilySelector,
): Promise<string> {
  // A family without tool-call markup would match any model.
  const names = [...FAMILIES].filter(([, family]) => family.supportsTools).map(([name]) => name);
  const results = await Promise.all(names.map((name) => tryCheckFamily(createTarget(name))));
  const matchingFamilies = names.filter((_, index) => results[index]?.verdict === "ok");
  return matchingFamilies.length === 1 ? (matchingFamilies[0] as string) : selectFamily(id, matchingFamilies);
}

/** Resolves to undefined if the request fails. `probeGeneration` reports the cause later. */
function tryCheckFamily(target: CheckTarget): Promise<CheckResult | undefined> {
  return checkFamily(target).catch(() => undefined);
}

function probeGeneration(target: CheckTarget): Promise<GenerationCheckResult> {
  return checkGeneration(target).catch((error: unknown) => {
    const cause = error instanceof UpstreamError ? error.kind : describeError(error);
    return { result: createFailedResult(`A test generation did not finish (${cause}).`, getTransportFix(target)) };
  });
}
