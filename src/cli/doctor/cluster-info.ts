// Reads a cluster's metadata endpoints. `/server_info` can contain API keys, so only the fields in these schemas are
// kept.
import * as z from "zod";
import { type Cluster, callCluster } from "../../sglang/cluster.ts";
import { serverInfoSchema } from "../../sglang/server-info.ts";
import type { ClusterIdentity } from "./report.ts";

const TIMEOUT_MS = 10_000;

/**
 * Removes credentials, the query string and control characters: a model path may be a URL with a password or a
 * signature.
 */
const sanitizeText = (value: string): string => value.replace(/(?<=:\/\/)[^/]*@|\?.*|\p{Cc}/gsu, "").slice(0, 200);

const optionalText = z.string().transform(sanitizeText).optional().catch(undefined);
const optionalCount = z.int().positive().optional().catch(undefined);

const launchFlagsSchema = serverInfoSchema.extend({ version: optionalText, model_path: optionalText });
const modelInfoSchema = z.object({ model_path: optionalText, model_type: optionalText });
const modelListSchema = z.object({
  data: z.array(z.object({ id: optionalText, max_model_len: optionalCount, context_window: optionalCount })),
});

export type LaunchFlags = z.output<typeof launchFlagsSchema>;

interface ClusterInfo {
  identity: ClusterIdentity;
  flags: LaunchFlags;
  modelType?: string;
  /** The number of entries in `/v1/models`. */
  modelCount: number;
}

export async function fetchClusterInfo(cluster: Cluster): Promise<ClusterInfo> {
  const [flags = {}, model, list] = await Promise.all([
    fetchFirstValid(cluster, ["/server_info", "/get_server_info"], launchFlagsSchema),
    fetchFirstValid(cluster, ["/model_info", "/get_model_info"], modelInfoSchema),
    fetchFirstValid(cluster, ["/v1/models"], modelListSchema),
  ]);
  const cards = list?.data ?? [];
  const card = cards.find(({ id }) => id === cluster.model) ?? cards[0];
  const identity = {
    engine: flags.model_path && "SGLang",
    version: flags.model_path && flags.version,
    // A weight update changes `model_path` in `/model_info`, but not in `/server_info`.
    model: model?.model_path ?? flags.model_path ?? card?.id,
    contextLength: card?.max_model_len ?? card?.context_window ?? flags.context_length,
  };
  return { identity, flags, modelType: model?.model_type, modelCount: cards.length };
}

/** Returns the first response from `paths` that matches `schema`. Routers do not serve every endpoint. */
async function fetchFirstValid<Result>(
  cluster: Cluster,
  paths: string[],
  schema: z.ZodType<Result>,
): Promise<Result | undefined> {
  for (const path of paths) {
    const json = await fetchJson(cluster, path, schema);
    if (json) return json;
  }
  return undefined;
}

export async function fetchJson<Result>(
  cluster: Cluster,
  path: string,
  schema: z.ZodType<Result>,
  body?: object,
): Promise<Result | undefined> {
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await callCluster(cluster, path, { body: JSON.stringify(body), signal });
    const json = await response.json();
    return response.ok ? schema.parse(json) : undefined;
  } catch {
    return undefined;
  }
}
