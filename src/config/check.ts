import type * as z from "zod";
import { SetupError } from "../core/errors.ts";
import { formatPath } from "../core/json/format-path.ts";
import { formatUnknownName, formatZodIssue } from "./error-messages.ts";
import {
  type Catalog,
  type Config,
  type ConfigInput,
  configSchema,
  type ModelConfig,
  type TenantPolicy,
  type VersionConfig,
} from "./schema.ts";

export interface ConfigIssue {
  path: (string | number)[];
  message: string;
}

/** By family name: returns an error message if the family cannot use `template`, or requires one that is missing. */
type FamilyChecks = ReadonlyMap<string, (template: VersionConfig["template"]) => string | undefined>;

/** One error in the catalog can cause an issue for each of 100,000 tenants. */
export const MAX_LISTED_ISSUES = 100;
/** Not allowed as a cluster's secret, which is sent to its URL, or as the webhook's, which its receiver knows. */
const GATEWAY_SECRETS = ["SLUICE_ADMIN_KEY", "SLUICE_LAUNCH_KEY"];

export class ConfigError extends SetupError {
  readonly issues: ConfigIssue[];

  constructor(issues: ConfigIssue[]) {
    const lines = issues
      .slice(0, MAX_LISTED_ISSUES)
      .map(({ path, message }) => `${formatPath(path) || "config"}: ${message}`);
    if (issues.length > MAX_LISTED_ISSUES) lines.push(`and ${issues.length - MAX_LISTED_ISSUES} more`);
    super(lines.join("\n"));
    this.issues = issues;
  }
}

/** Parses a config and validates its cross-references. Throws a `ConfigError` that lists every issue found. */
export function checkConfig(value: unknown, families: FamilyChecks): Config {
  const config = parseWithSchema(configSchema, value);
  throwIfIssues([
    ...findSecretIssues(config),
    ...findRegionIssues(config),
    ...findModelIssues(config, families),
    ...findTenantIssues(config),
  ]);
  return config;
}

/** Parses `value` with `schema`, or throws a `ConfigError` whose issue paths start with `basePath`. */
export function parseWithSchema<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  basePath: ConfigIssue["path"] = [],
): z.output<Schema> {
  const parsed = schema.safeParse(value, { error: formatZodIssue });
  if (parsed.success) return parsed.data;
  throw new ConfigError(
    parsed.error.issues
      .flatMap(convertZodIssue)
      .map(({ path, message }) => ({ path: [...basePath, ...path], message })),
  );
}

export function throwIfIssues(issues: ConfigIssue[]): void {
  if (issues.length > 0) throw new ConfigError(issues);
}

/** Yields each environment variable that a config references, with the path of the reference. */
export function* listSecretReferences({
  clusters,
  webhook,
}: Pick<ConfigInput, "clusters" | "webhook">): Iterable<{ path: ConfigIssue["path"]; name: string }> {
  for (const [id, { apiKeyEnv, headersEnv = {} }] of Object.entries(clusters)) {
    if (apiKeyEnv) yield { path: ["clusters", id, "apiKeyEnv"], name: apiKeyEnv };
    for (const [header, name] of Object.entries(headersEnv))
      yield { path: ["clusters", id, "headersEnv", header], name };
  }
  if (webhook) yield { path: ["webhook", "secretEnv"], name: webhook.secretEnv };
}

function convertZodIssue(issue: z.core.$ZodIssue): ConfigIssue[] {
  const path = issue.path as ConfigIssue["path"];
  if (issue.code !== "unrecognized_keys") return [{ path, message: issue.message }];
  return issue.message.split("\n").map((message, index) => ({ path: [...path, issue.keys[index] ?? ""], message }));
}

function* checkReference(
  path: ConfigIssue["path"],
  kind: string,
  name: string,
  knownNames: string[],
): Iterable<ConfigIssue> {
  if (!knownNames.includes(name)) yield { path, message: formatUnknownName(kind, name, knownNames) };
}

function* findSecretIssues(catalog: Catalog): Iterable<ConfigIssue> {
  for (const { path, name } of listSecretReferences(catalog)) {
    const exposure = path[0] === "clusters" ? "sent to a cluster" : "shared with a webhook's receiver";
    if (GATEWAY_SECRETS.includes(name))
      yield { path, message: `${name} is the gateway's own key, and is never ${exposure}` };
  }
  const url = catalog.webhook && new URL(catalog.webhook.url);
  if (url?.username || url?.password)
    yield { path: ["webhook", "url"], message: "contains a user name or password, which Sluice does not send" };
}

/** "EU" and "eu" would be two regions, and a tenant restricted to one would lose the other's clusters. */
function* findRegionIssues({ regions, clusters }: Catalog): Iterable<ConfigIssue> {
  const regionReferences = [
    ...Object.keys(regions).map((name) => ({ name, path: ["regions", name] })),
    ...Object.entries(clusters).map(([id, { region }]) => ({ name: region, path: ["clusters", id, "region"] })),
  ];
  const namesByLowerCase = new Map<string, string>();
  for (const { name, path } of regionReferences) {
    const first = namesByLowerCase.get(name.toLowerCase()) ?? name;
    if (first !== name) yield { path, message: `"${name}" differs only in case from the region "${first}"` };
    namesByLowerCase.set(name.toLowerCase(), first);
  }
}

export function* findRolloutIssues(
  path: ConfigIssue["path"],
  model: Pick<ModelConfig, "stable" | "versions" | "canary" | "shadow">,
): Iterable<ConfigIssue> {
  if (model.canary && model.shadow)
    yield { path: [...path, "shadow"], message: "a model can have a canary or a shadow, but not both" };
  for (const kind of ["canary", "shadow"] as const) {
    const version = model[kind]?.version;
    if (version === undefined) continue;
    const versionPath = [...path, kind, "version"];
    if (version === model.stable) yield { path: versionPath, message: `"${version}" is already the stable version` };
    else yield* checkReference(versionPath, "version", version, Object.keys(model.versions));
  }
}

function* findModelIssues({ clusters, models }: Config, families: FamilyChecks): Iterable<ConfigIssue> {
  const owners = new Map(Object.keys(models).map((id) => [id, id]));
  for (const [id, model] of Object.entries(models)) {
    const { aliases, stable, versions } = model;
    yield* findRolloutIssues(["models", id], model);
    yield* checkReference(["models", id, "stable"], "version", stable, Object.keys(versions));
    for (const [index, alias] of aliases.entries()) {
      const owner = owners.get(alias);
      if (owner)
        yield { path: ["models", id, "aliases", index], message: `"${alias}" already names the model "${owner}"` };
      owners.set(alias, id);
    }
    for (const [name, version] of Object.entries(versions)) {
      const path = ["models", id, "versions", name];
      yield* checkReference([...path, "family"], "family", version.family, [...families.keys()]);
      const templateError = families.get(version.family)?.(version.template);
      if (templateError) yield { path: [...path, "template"], message: templateError };
      else if (version.templateKwargs && !version.template) {
        yield { path: [...path, "templateKwargs"], message: "has no effect, because this version has no `template`" };
      }
      for (const [index, cluster] of version.clusters.entries()) {
        yield* checkReference([...path, "clusters", index], "cluster", cluster, Object.keys(clusters));
      }
      if (version.efforts && version.family !== "deepseek-v4") {
        yield { path: [...path, "efforts"], message: "only the deepseek-v4 family has launch efforts" };
      }
    }
  }
}

function* findTenantIssues(config: Config): Iterable<ConfigIssue> {
  const validateTenant = createTenantValidator(config);
  const owners = new Map<string, string>();
  for (const [id, tenant] of Object.entries(config.tenants)) {
    yield* validateTenant(id, tenant);
    for (const [index, hash] of tenant.keyHashes.entries()) {
      const owner = owners.get(hash) ?? id;
      if (owner !== id) yield { path: ["tenants", id, "keyHashes", index], message: `"${owner}" already has this key` };
      owners.set(hash, id);
    }
  }
}

/** Returns a function that validates one tenant's policy against `catalog`. */
export function createTenantValidator(catalog: Catalog): (id: string, tenant: TenantPolicy) => ConfigIssue[] {
  const models = new Map(Object.entries(catalog.models));
  const clusters = new Map(Object.entries(catalog.clusters));
  const modelIds = [...models.keys()];
  const clusterIds = [...clusters.keys()];
  const regions = [
    ...new Set([...Object.keys(catalog.regions), ...[...clusters.values()].map(({ region }) => region)]),
  ];

  function* findReferenceIssues(path: ConfigIssue["path"], tenant: TenantPolicy): Iterable<ConfigIssue> {
    const lists = [
      ["models", "model", modelIds],
      ["regions", "region", regions],
      ["dedicatedClusters", "cluster", clusterIds],
    ] as const;
    for (const [key, kind, knownNames] of lists) {
      for (const [index, name] of (tenant[key] ?? []).entries())
        yield* checkReference([...path, key, index], kind, name, knownNames);
    }
    for (const [alias, name] of Object.entries(tenant.aliases)) {
      const aliasPath = [...path, "aliases", alias];
      const id = models.has(name) ? name : modelIds.find((id) => models.get(id)?.aliases.includes(name));
      if (id === undefined) yield* checkReference(aliasPath, "model", name, modelIds);
      else if (tenant.models?.includes(id) === false)
        yield { path: aliasPath, message: `"${id}" is not among its models` };
    }
    for (const [id, version] of Object.entries(tenant.pin)) {
      const model = models.get(id);
      if (model) yield* checkReference([...path, "pin", id], "version", version, Object.keys(model.versions));
      else yield* checkReference([...path, "pin", id], "model", id, modelIds);
    }
  }

  function isServed(id: string, { pin, regions, dedicatedClusters }: TenantPolicy): boolean {
    const model = models.get(id);
    const version = model?.versions[Object.hasOwn(pin, id) ? (pin[id] as string) : model.stable];
    // A missing version or cluster is reported once for the model, not for each tenant.
    return (
      version?.clusters?.some((name) => {
        const cluster = clusters.get(name);
        return (
          !cluster || (regions?.includes(cluster.region) && (!cluster.dedicated || dedicatedClusters.includes(name)))
        );
      }) ?? true
    );
  }

  function* findPolicyIssues(path: ConfigIssue["path"], tenant: TenantPolicy): Iterable<ConfigIssue> {
    const allowedModelIds = tenant.models ?? modelIds;
    if (tenant.regions && allowedModelIds.length > 0 && !allowedModelIds.some((id) => isServed(id, tenant))) {
      yield {
        path: [...path, "regions"],
        message: `none of its models is served to it in ${tenant.regions.join(", ")}`,
      };
    }
    if ((tenant.limits ?? catalog.defaults.limits)?.monthlyUsd === undefined) return;
    for (const id of allowedModelIds.filter((id) => !models.get(id)?.price)) {
      const reason = `cannot count the model "${id}", which has no price`;
      yield tenant.limits
        ? { path: [...path, "limits", "monthlyUsd"], message: `the budget ${reason}` }
        : { path, message: `the budget in defaults.limits ${reason}` };
    }
  }

  return (id, tenant) => {
    const referenceIssues = [...findReferenceIssues(["tenants", id], tenant)];
    return referenceIssues.length > 0 ? referenceIssues : [...findPolicyIssues(["tenants", id], tenant)];
  };
}
