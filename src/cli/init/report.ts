import { isIP } from "node:net";
import { relative } from "node:path";
import type { ClusterIdentity } from "../doctor/report.ts";
import { summarizeIdentity } from "./config-text.ts";
import type { PlannedModel } from "./plan.ts";
import type { ProbedCluster } from "./probe.ts";

export interface InitReport {
  folder: string;
  files: string[];
  clusters: ({ id: string; region: string; family: string } & ClusterIdentity)[];
  models: PlannedModel[];
  tenant: { id: string; key: string };
  warnings: string[];
  next: NextStep[];
}

interface NextStep {
  purpose: string;
  commands: string[];
}

export function collectWarnings(clusters: ProbedCluster[], models: PlannedModel[]): string[] {
  const canaryWarnings = models.flatMap(({ name, versions: [stable, canaryVersion] }) =>
    canaryVersion
      ? `${name} has a canary: ${canaryVersion.checkpoint} starts on 5% of conversations, against ${stable.checkpoint}. ` +
        "If they are one checkpoint, list all their clusters under one version."
      : [],
  );
  const localClusters = clusters.filter(({ config }) => {
    const { hostname } = new URL(config.url);
    return isIP(hostname) !== 0 || !hostname.includes(".");
  });
  const hostnameWarning = `Before deploying, give ${localClusters.map(({ id }) => id).join(" and ")} a public hostname: a Worker on Cloudflare needs one.`;
  return [
    ...clusters.flatMap(({ warnings }) => warnings),
    ...canaryWarnings,
    ...(localClusters.length > 0 ? [hostnameWarning] : []),
  ];
}

export function buildNextSteps(directory: string, models: PlannedModel[], installCommands: string[]): NextStep[] {
  const path = relative(".", directory);
  const cdCommands = path === "" ? [] : [`cd ${quoteShellArgument(path.startsWith("..") ? directory : path)}`];
  const templateSteps = models
    .flatMap(({ versions }) => versions)
    .flatMap(({ family, checkpoint, template }) => {
      if (!template || template.from) return [];
      const purpose = `${family} needs the chat template of ${checkpoint}: its chat_template.jinja, or else its tokenizer_config.json`;
      return { purpose, commands: [`cp CHECKPOINT/chat_template.jinja ${template.path}`] };
    });
  const request = { model: models[0]?.name, messages: [{ role: "user", content: "Hello!" }] };
  const headers = `-H "Authorization: Bearer $KEY" -H 'Content-Type: application/json'`;
  const steps = [
    { purpose: "Install", commands: [...cdCommands, ...installCommands] },
    ...templateSteps,
    { purpose: "Check the clusters, and serve", commands: ["npx sluice doctor", "npx sluice serve"] },
    {
      purpose: "Send a request, with KEY set to the API key above",
      commands: [
        `curl http://127.0.0.1:8787/v1/chat/completions ${headers} -d ${quoteShellArgument(JSON.stringify(request))}`,
      ],
    },
    {
      purpose: "Or deploy to Cloudflare (wrangler needs Node 22.19 or later)",
      commands: ["npx wrangler deploy", "npx wrangler secret bulk .env", "npx sluice apply --url https://YOUR-WORKER"],
    },
  ];
  return steps.filter(({ commands }) => commands.length > 0);
}

export function formatInitReport({ folder: directory, files, clusters, tenant, warnings, next }: InitReport): string {
  const steps = next.map(({ purpose, commands }, index) => [`${index + 1}. ${purpose}`, ...commands].join("\n     "));
  return [
    clusters.map((cluster) => `${cluster.id} runs ${cluster.family}: ${summarizeIdentity(cluster)}`).join("\n"),
    `Wrote ${files.join(", ")} in ${directory}.`,
    `The API key of the tenant "${tenant.id}" is shown only now:\n\n  ${tenant.key}`,
    "The admin key is SLUICE_ADMIN_KEY in .env. Use it to sign in to /console.",
    ...warnings.map((warning) => `Note: ${warning}`),
    `Next steps:\n${steps.map((step) => `  ${step}`).join("\n")}`,
  ].join("\n\n");
}

function quoteShellArgument(argument: string): string {
  return /^\w[\w./-]*$|^\/[\w./-]*$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`;
}
