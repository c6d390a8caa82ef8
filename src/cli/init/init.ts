import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { listSecretReferences } from "../../config/check.ts";
import { configSchema } from "../../config/schema.ts";
import { TEMPLATE_VALIDATORS } from "../../families/template/validate.ts";
import { createKey } from "../../tenants/keys.ts";
import { readTemplateFile } from "../config/template-file.ts";
import { CommandError } from "../errors.ts";
import { DEFAULT_CONFIG_FILE } from "../options.ts";
import { type ClusterFlags, parseClusterFlags } from "./cluster-flags.ts";
import { formatConfig, INITIAL_TENANT_ID } from "./config-text.ts";
import { type PlannedModel, planModels } from "./plan.ts";
import { type ProbedCluster, probeCluster } from "./probe.ts";
import { addPackage, buildWranglerConfig, WORKER_FILE, WORKER_SOURCE } from "./project.ts";
import { promptForClusters, promptForFamily } from "./prompts.ts";
import { buildNextSteps, collectWarnings, formatInitReport, type InitReport } from "./report.ts";
import { addSecrets, buildSecretLines, readSecrets } from "./secrets.ts";

export interface InitOptions extends Partial<ClusterFlags> {
  model?: string;
  force?: boolean;
  json?: boolean;
}

export async function runInit(directory: string, options: InitOptions): Promise<void> {
  const report = await createProject(resolve(directory), options).catch((error: NodeJS.ErrnoException) => {
    throw error.syscall ? new CommandError(`Cannot write the project in ${directory}: ${error.message}`) : error;
  });
  console.log(options.json ? JSON.stringify(report, null, 2) : formatInitReport(report));
}

/** Writes no file until every cluster has responded and every input is validated. */
async function createProject(directory: string, options: InitOptions): Promise<InitReport> {
  const assertNoOverwrite = (names: string[]): void => {
    const existing = options.force ? [] : names.filter((name) => existsSync(join(directory, name)));
    if (existing.length > 0)
      throw new CommandError(`${directory} already has ${existing.join(", ")}. Pass --force to overwrite.`);
  };
  const workerFiles = { "wrangler.toml": await buildWranglerConfig(), [WORKER_FILE]: WORKER_SOURCE };
  assertNoOverwrite([DEFAULT_CONFIG_FILE, ...Object.keys(workerFiles)]);

  const existingSecrets = await readSecrets(directory);
  const env = { ...existingSecrets, ...process.env };
  const clusters = await probeClusters({ ...options, cluster: options.cluster ?? (await promptForClusters()) }, env);
  const models = planModels(clusters, options.model);
  validateModelName(models);
  const templates = await readTemplates(models, options.template);
  assertNoOverwrite(Object.keys(templates));
  const secrets = buildSecretLines(getClusterSecrets(clusters, env), existingSecrets);
  const { key, hash } = createKey();
  const files = { [DEFAULT_CONFIG_FILE]: formatConfig(clusters, models, hash), ...workerFiles, ...templates };

  await mkdir(directory, { recursive: true });
  // Write the config last, so that an earlier failure cannot leave a tenant whose key was never printed.
  const installation = await addPackage(directory);
  const secretFiles = await addSecrets(directory, secrets);
  for (const { template } of models.flatMap(({ versions }) => versions)) {
    if (template) await mkdir(dirname(join(directory, template.path)), { recursive: true });
  }
  for (const [name, text] of Object.entries(files).reverse()) await writeFile(join(directory, name), text);
  return {
    folder: directory,
    files: [...Object.keys(files), ...secretFiles, ...installation.files],
    clusters: clusters.map(({ id, config, family, identity }) => ({ id, region: config.region, family, ...identity })),
    models,
    tenant: { id: INITIAL_TENANT_ID, key },
    warnings: collectWarnings(clusters, models),
    next: buildNextSteps(directory, models, installation.commands),
  };
}

/** Probes sequentially, because each probe may prompt the user. */
async function probeClusters(flags: ClusterFlags, env: NodeJS.ProcessEnv): Promise<ProbedCluster[]> {
  const clusters: ProbedCluster[] = [];
  for (const input of parseClusterFlags(flags, env)) {
    if (process.stderr.isTTY) console.error(`Probing ${input.id}...`);
    clusters.push(await probeCluster(input, env, promptForFamily));
  }
  return clusters;
}

function validateModelName([first, ...others]: PlannedModel[]): void {
  const [issue] = configSchema.shape.models.keyType.safeParse(first?.name).error?.issues ?? [];
  if (issue) throw new CommandError(`--model: ${issue.message}`);
  if (others.some(({ name }) => name === first?.name))
    throw new CommandError(`--model: ${first?.name} is the name of another cluster's model.`);
}

/** Returns the contents of each `--template` file, keyed by its path in the project directory. */
async function readTemplates(models: PlannedModel[], templateFiles: string[] = []): Promise<Record<string, string>> {
  const texts: Record<string, string> = {};
  for (const { family, template } of models.flatMap(({ versions }) => versions)) {
    if (!template?.from) continue;
    const errorMessage = await readTemplateFile(template.from).then(
      TEMPLATE_VALIDATORS.get(family),
      (error: Error) => error.message,
    );
    if (errorMessage) throw new CommandError(`--template: cannot use ${template.from}: ${errorMessage}`);
    texts[template.path] = await readFile(template.from, "utf8");
  }
  if (templateFiles.length > 0 && Object.keys(texts).length === 0)
    throw new CommandError(
      "--template: these clusters' families have built-in prompt formats, and accept no template.",
    );
  return texts;
}

function getClusterSecrets(clusters: ProbedCluster[], env: NodeJS.ProcessEnv): Record<string, string> {
  const references = listSecretReferences({
    clusters: Object.fromEntries(clusters.map(({ id, config }) => [id, config])),
  });
  return Object.fromEntries(Array.from(references, ({ name }) => [name, env[name] as string]));
}
