import { existsSync } from "node:fs";
import { type ClusterConfig, type ConfigInput, configSchema } from "../../config/schema.ts";
import { readConfigFile } from "../config/config-file.ts";
import { CommandError } from "../errors.ts";
import { DEFAULT_CONFIG_FILE } from "../options.ts";
import { createClusterSetup } from "../serve/setups.ts";
import { escapeMultilineText, formatJson } from "../terminal/text.ts";
import { checkClusters } from "./check-clusters.ts";
import { formatDoctorReport, getExitCode } from "./report.ts";

export interface DoctorOptions {
  config?: string;
  cluster?: string;
  family?: string;
  template?: string;
  transport?: ClusterConfig["transport"];
  json?: boolean;
}

export async function runDoctor(options: DoctorOptions): Promise<void> {
  const config = configSchema.parse(await loadConfig(options));
  if (Object.keys(config.clusters).length === 0) throw new CommandError("The config has no cluster to check.");
  const reports = await checkClusters(config, process.env);
  const exitCode = getExitCode(reports);
  const json = { ok: exitCode === 0, clusters: reports };
  console.log(options.json ? formatJson(json) : escapeMultilineText(formatDoctorReport(reports)));
  process.exitCode = exitCode;
}

async function loadConfig({ config, cluster, family, template, transport }: DoctorOptions): Promise<ConfigInput> {
  if (config) return readConfigFile(config);
  if (!(cluster || family || template || transport) && existsSync(DEFAULT_CONFIG_FILE))
    return readConfigFile(DEFAULT_CONFIG_FILE);
  if (!cluster || !family) throw new CommandError("Pass --config FILE, or both --cluster URL and --family NAME.");
  const singleClusterConfig = (await createClusterSetup(cluster, family, template, process.env)).config;
  for (const entry of Object.values(singleClusterConfig.clusters)) entry.transport = transport;
  return singleClusterConfig;
}
