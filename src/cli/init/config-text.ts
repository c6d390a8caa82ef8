// Generates the initial sluice.yaml. It is built as text, so that it can include explanatory comments.
import { stringify } from "yaml";
import type { ClusterIdentity } from "../doctor/report.ts";
import type { PlannedModel, PlannedVersion } from "./plan.ts";
import type { ProbedCluster } from "./probe.ts";

export const INITIAL_TENANT_ID = "first";

export function formatConfig(clusters: ProbedCluster[], models: PlannedModel[], keyHash: string): string {
  return `# yaml-language-server: $schema=./node_modules/sluice-gateway/sluice.schema.json
# \`sluice check\` checks this file. \`sluice serve\` runs it, and \`sluice apply\` sends it to a running gateway.

# Your SGLang servers. A request tries the nearest region first.
clusters:
${indentLines(clusters.flatMap(formatCluster)).join("\n")}

# The model names that clients request.
models:
${indentLines(models.flatMap(formatModel)).join("\n")}

# Tenants and their API keys. \`sluice tenants\` and \`sluice keys\` add more without this file.
tenants:
  ${INITIAL_TENANT_ID}:
    keyHashes: [${formatScalar(keyHash)}] # only the key's SHA-256 is stored
    # limits: { requestsPerMinute: 600, tokensPerMinute: 2000000, concurrency: 50 }
    # regions: [${formatScalar(clusters[0]?.config.region)}] # route this tenant's requests only to these regions
`;
}

export function summarizeIdentity({ engine, version, model, frames }: ClusterIdentity): string {
  return [model, engine && `${engine} ${version ?? ""}`.trim(), frames && `${frames} frames`]
    .filter(Boolean)
    .join(", ");
}

function formatCluster({ id, config, identity }: ProbedCluster): string[] {
  const { url, region, apiKeyEnv, headersEnv, transport, frames } = config;
  const headers = Object.entries(headersEnv).map(([header, name]) => `${header}: ${name}`);
  return formatBlock(`${formatScalar(id)}: # ${summarizeIdentity(identity)}`, [
    `url: ${JSON.stringify(url)}`,
    `region: ${formatScalar(region)}`,
    apiKeyEnv
      ? `apiKeyEnv: ${apiKeyEnv} # its value is in .env`
      : "# apiKeyEnv: MY_KEY # environment variable with SGLang's --api-key",
    ...(headers.length > 0 ? formatBlock("headersEnv:", headers) : []),
    ...(transport === "generate" ? [] : [`transport: ${transport} # the router has no raw-prompt endpoint`]),
    ...(frames ? [`frames: ${frames} # observed; differs from what the cluster reports`] : []),
  ]);
}

function formatModel({ name, versions }: PlannedModel): string[] {
  const [stable, canaryVersion] = versions;
  const canary = formatBlock("canary:", [
    `version: ${canaryVersion?.name ?? "v2"}`,
    "steps: [5, 25, 50] # percent of conversations; a regression triggers automatic rollback",
    "stepSeconds: 600",
    "promote: manual # waits for `sluice rollout promote`; `auto` does not",
  ]);
  const commentedCanary = ["To try a new checkpoint, add its cluster and a version, then:", ...canary].map(
    (line) => `# ${line}`,
  );
  return formatBlock(`${formatScalar(name)}:`, [
    "# price: { input: 0.3, cachedInput: 0.03, output: 1.2 } # US dollars per million tokens",
    `stable: ${stable.name}`,
    ...formatBlock("versions:", versions.flatMap(formatVersion)),
    ...(canaryVersion ? canary : commentedCanary),
  ]);
}

function formatVersion({ name, family, checkpoint, clusters, template }: PlannedVersion): string[] {
  return formatBlock(`${name}: # ${checkpoint}`, [
    `family: ${family}`,
    `clusters: [${clusters.map(formatScalar).join(", ")}]`,
    ...(template ? [`template: ${template.path} # the checkpoint's chat template`] : []),
  ]);
}

function formatBlock(heading: string, lines: string[]): string[] {
  return [heading, ...indentLines(lines)];
}

function indentLines(lines: string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** Formats `text` as a YAML scalar that parses to the same string as a key, a value or a flow sequence item. */
function formatScalar(text = ""): string {
  return /^[\w./-]+$/.test(text) ? stringify(text).trim() : JSON.stringify(text);
}
