// Parses the cluster flags of `init`. No network access.
import { type ClusterConfig, configSchema } from "../../config/schema.ts";
import { CommandError } from "../errors.ts";
import { CLUSTER_KEY_ENV } from "../options.ts";

export interface ClusterFlags {
  cluster: string[];
  family?: string[];
  template?: string[];
  access?: boolean;
}

export interface ClusterInput {
  id: string;
  config: ClusterConfig;
  family?: string;
  templateFile?: string;
}

const DEFAULT_REGION = "default";
const ACCESS_HEADERS = {
  "CF-Access-Client-Id": "CF_ACCESS_CLIENT_ID",
  "CF-Access-Client-Secret": "CF_ACCESS_CLIENT_SECRET",
};

export function parseClusterFlags(flags: ClusterFlags, env: NodeJS.ProcessEnv): ClusterInput[] {
  const families = expandPerCluster("--family", flags.family, flags.cluster.length);
  const templates = expandPerCluster("--template", flags.template, flags.cluster.length);
  const inputs: ClusterInput[] = [];
  for (const [index, argument] of flags.cluster.entries()) {
    const { url, region } = parseClusterArgument(argument, index);
    const duplicate = inputs.find(({ config }) => config.url === url);
    if (duplicate) throw new CommandError(`--cluster number ${index + 1} is the same server as ${duplicate.id}.`);
    const regionClusters = inputs.filter(({ config }) => config.region === region);
    const id = `${region}-${regionClusters.length + 1}`;
    const apiKeyEnv = [getClusterKeyEnvName(id), CLUSTER_KEY_ENV].find((name) => env[name]);
    const headersEnv = flags.access ? ACCESS_HEADERS : {};
    const config = configSchema.shape.clusters.valueType.parse({ url, region, apiKeyEnv, headersEnv });
    inputs.push({ id, config, family: families[index], templateFile: templates[index] });
  }
  return inputs;
}

export function getClusterKeyEnvName(id: string): string {
  return `${CLUSTER_KEY_ENV}_${id.toUpperCase().replace(/\W/g, "_")}`;
}

function expandPerCluster(flag: string, values: string[] = [], clusterCount: number): (string | undefined)[] {
  if (values.length === clusterCount) return values;
  if (values.length <= 1) return Array.from({ length: clusterCount }, () => values[0]);
  throw new CommandError(`${flag} has ${values.length} values; expected 1, or ${clusterCount} (one per cluster).`);
}

/** Error messages omit the URL, which may contain a password. */
function parseClusterArgument(argument: string, index: number): ClusterConfig {
  const [, region = DEFAULT_REGION, address = ""] = /^(?:([^=:/]+)=)?(.*)$/s.exec(argument.trim()) ?? [];
  // Accept `host:port` without a scheme, which is how SGLang logs its address.
  const url = /^[\w.-]+:\d+(\/|$)/.test(address) ? `http://${address}` : address;
  const { data, error } = configSchema.shape.clusters.valueType.safeParse({ url, region: region.trim() });
  if (data) return data;
  throw new CommandError(
    `--cluster number ${index + 1}: ${error.issues[0]?.message}. Use URL or REGION=URL, and put the output directory before --cluster.`,
  );
}
