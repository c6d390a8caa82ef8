import * as z from "zod";
import type { Cluster } from "./cluster.ts";
import { DiscoveryCache, type DiscoveryResponse } from "./discovery-cache.ts";
import type { RouterInfo } from "./routers.ts";
import { findSharedCache, type ServerInfo, serverInfoSchema } from "./server-info.ts";

/** A cluster's behavior according to its launch flags, and the router in front of it. */
export interface ClusterCapabilities extends RouterInfo {
  /** Undefined if the cluster does not report it, as behind a router. It is then inferred from the frames. */
  frames: Cluster["frames"];
  returnsRoutedExperts: boolean;
  schedulesByPriority?: boolean;
  /** It was launched without `--tool-call-parser`, so its chat route builds no grammar for a tool's own markup. */
  lacksToolParser?: boolean;
  /** It was launched without `--reasoning-parser`, so its chat route sends reasoning as content. */
  lacksReasoningParser?: boolean;
  /** Under `--enable-deterministic-inference`, every request that has no seed gets the same one. */
  hasFixedSeed?: boolean;
  /** One of its caches ignores the cache namespace. */
  ignoresCacheNamespace?: boolean;
  /** `--allow-auto-truncate`. Undefined if the cluster does not report it. */
  truncatesPrompts?: boolean;
  /** `max_req_input_len`: the length to which it would truncate a prompt. */
  maxInputTokens?: number;
  contextLength?: number;
  /** `/server_info` has only timed out or failed so far, so the launch flags are unknown. */
  isServerInfoPending?: boolean;
  /** The name under which it serves its model. */
  model: string;
}

export interface Checkpoint {
  modelPath?: string;
  weightVersion?: string;
}

const optionalText = z
  .union([z.string(), z.number().transform(String)])
  .optional()
  .catch(undefined);
const modelInfoSchema = z.object({ model_path: optionalText, weight_version: optionalText });
const modelListSchema = z.object({
  data: z.array(
    z.object({
      id: optionalText,
      owned_by: optionalText,
      max_model_len: z.int().positive().optional().catch(undefined),
    }),
  ),
});
const workerListSchema = z.object({ workers: z.array(z.object({ connection_mode: z.unknown().optional() })) });

type ModelList = z.output<typeof modelListSchema>;
type WorkerList = z.output<typeof workerListSchema>;

/** SGLang serializes these calls, and each waits for every rank. It is below the 30 s that `waitUntil` allows. */
const SERVER_INFO_TIMEOUT_MS = 25_000;

const caches = {
  serverInfo: new DiscoveryCache("/server_info", serverInfoSchema, SERVER_INFO_TIMEOUT_MS),
  legacyServerInfo: new DiscoveryCache("/get_server_info", serverInfoSchema, SERVER_INFO_TIMEOUT_MS),
  modelInfo: new DiscoveryCache("/model_info", modelInfoSchema),
  legacyModelInfo: new DiscoveryCache("/get_model_info", modelInfoSchema),
  models: new DiscoveryCache("/v1/models", modelListSchema),
  workers: new DiscoveryCache("/workers", workerListSchema),
};

export async function getCapabilities(cluster: Cluster, namespace?: string): Promise<ClusterCapabilities> {
  const [serverInfo, models, workers] = await Promise.all([
    caches.serverInfo.get(cluster, namespace),
    caches.models.get(cluster, namespace),
    caches.workers.get(cluster, namespace),
  ]);
  const flags = serverInfo && !serverInfo.body ? await caches.legacyServerInfo.get(cluster, namespace) : serverInfo;
  const info = flags?.body ?? {};
  const cards = models?.body?.data ?? [];
  const model = cluster.model ?? cards[0]?.id ?? "default";
  const { router, grpcWorkers } = identifyRouter(serverInfo, models, workers);
  return {
    router,
    grpcWorkers,
    frames: getFrameMode(info),
    returnsRoutedExperts: info.enable_return_routed_experts === true,
    schedulesByPriority: info.enable_priority_scheduling === true,
    lacksToolParser: info.tool_call_parser === null,
    lacksReasoningParser: info.reasoning_parser === null,
    hasFixedSeed: info.enable_deterministic_inference === true,
    ignoresCacheNamespace: findSharedCache(info) !== undefined,
    truncatesPrompts: info.allow_auto_truncate,
    maxInputTokens: info.max_req_input_len,
    contextLength: info.context_length ?? cards.find(({ id }) => id === model)?.max_model_len,
    isServerInfoPending: flags === undefined,
    model,
  };
}

/** Returns the field of `expected` for which the cluster reports a different value. An unreported field matches. */
export async function findCheckpointMismatch(
  cluster: Cluster,
  expected: Checkpoint,
  namespace?: string,
): Promise<keyof Checkpoint | undefined> {
  let response = await caches.modelInfo.get(cluster, namespace);
  if (response && !response.body) response = await caches.legacyModelInfo.get(cluster, namespace);
  const loaded: Checkpoint = { modelPath: response?.body?.model_path, weightVersion: response?.body?.weight_version };
  const trimSlash = (name: string): string => name.replace(/\/$/, "");
  return (["modelPath", "weightVersion"] as const).find(
    (field) => expected[field] && loaded[field] && trimSlash(expected[field]) !== trimSlash(loaded[field]),
  );
}

/**
 * A failed cluster may restart with different flags or weights. `namespace` is the failed request's cache namespace.
 */
export function invalidateDiscovery(cluster: Cluster, namespace?: string): void {
  for (const cache of Object.values(caches)) cache.invalidate(cluster, namespace);
}

/**
 * No router reports its name. Each has its own `owned_by`, unless it relays a worker's; only routers serve `/workers`.
 */
function identifyRouter(
  serverInfo: DiscoveryResponse<ServerInfo> | undefined,
  models: DiscoveryResponse<ModelList> | undefined,
  workers: DiscoveryResponse<WorkerList> | undefined,
): RouterInfo {
  const owner = models?.body?.data[0]?.owned_by;
  if (owner === "nvidia") return { router: "dynamo" };
  if (!workers) return { router: "unidentified" };

  const isSmg = owner === "self_hosted";
  // A router's control plane can require another key. An engine that accepts the key responds with 404.
  const isWorkerListDenied = serverInfo?.body && (workers.status === 401 || workers.status === 403);
  const isRouter = isSmg || owner === "local" || workers.body || isWorkerListDenied || serverInfo?.body?.router_manager;
  if (serverInfo?.body && !isRouter) return {};
  // A router lists no model until its first worker is ready.
  if (!models || models.body?.data.length === 0) return { router: "unidentified" };
  if (!isRouter) return {};

  const grpcWorkers = workers.body?.workers.some((worker) => /grpc/i.test(JSON.stringify(worker.connection_mode)));
  if (!isSmg) return { router: "sglang-router", grpcWorkers };
  if (!serverInfo) return { router: "unidentified", grpcWorkers };
  return { router: serverInfo.errorCode === "unknown_url" ? "smg" : "older smg", grpcWorkers };
}

function getFrameMode({
  incremental_streaming_output: incremental,
  stream_output: deltaIds,
}: ServerInfo): ClusterCapabilities["frames"] {
  if (incremental !== undefined) return incremental ? "incremental" : "cumulative";
  if (deltaIds !== undefined) return deltaIds ? "cumulative-text" : "cumulative";
  return undefined;
}
