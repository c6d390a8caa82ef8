// The configs that `serve` generates when it has no config file.
import type { ConfigInput } from "../../config/schema.ts";
import { FAMILIES } from "../../families/registry.ts";
import type { TemplateSource } from "../../families/template/source.ts";
import { buildSimulatedVersion } from "../../simulator/mock-template/template.ts";
import { startSimulator } from "../../simulator/simulator.ts";
import { createKey } from "../../tenants/keys.ts";
import { findConfigIssues } from "../config/issues.ts";
import { readTemplateFile } from "../config/template-file.ts";
import { CommandError } from "../errors.ts";
import { CLUSTER_KEY_ENV } from "../options.ts";

export interface ServeSetup {
  config: ConfigInput;
  quickstart?: QuickstartInfo;
  /** Additional environment variables for the Worker. */
  env?: Record<string, string>;
  /** Runs a scripted demo against the gateway at `url`. The gateway stops when it finishes. */
  runScenario?(url: string, signal: AbortSignal): Promise<void>;
  stop?(): Promise<unknown>;
}

/** What the user needs in order to send a request under a generated config. */
export interface QuickstartInfo {
  description: string;
  key: string;
  models: string[];
}

type ModelInput = ConfigInput["models"][string];

const DEMO_REGIONS = ["simulated-eu", "simulated-us"];

/** Creates one model per family, named after it, with a simulator in each of `DEMO_REGIONS`. */
export async function createDemoSetup(env: NodeJS.ProcessEnv): Promise<ServeSetup> {
  const clusters: ConfigInput["clusters"] = {};
  const models: ConfigInput["models"] = {};
  const closeFunctions: (() => Promise<void>)[] = [];
  for (const name of FAMILIES.keys()) {
    const getClusterId = (region: string): string => `${region}-${name}`;
    for (const region of DEMO_REGIONS) {
      const simulator = await startSimulator({ family: name, frames: "incremental" });
      closeFunctions.push(() => simulator.close());
      clusters[getClusterId(region)] = { url: simulator.url, region };
    }
    models[name] = buildSingleVersionModel({
      ...buildSimulatedVersion(name),
      clusters: DEMO_REGIONS.map(getClusterId),
    });
  }
  const description = `This is a demo. Its regions, ${DEMO_REGIONS.join(" and ")}, are simulated: no model generates the responses.
For a real SGLang server, pass --cluster URL --family NAME, or --config FILE.`;
  return {
    ...addTrialTenant({ clusters, models }, description),
    env: env.SLUICE_ADMIN_KEY ? undefined : { SLUICE_ADMIN_KEY: createKey().key },
    stop: () => Promise.all(closeFunctions.map((stop) => stop())),
  };
}

/** Creates a config for one real cluster, with one model named after `family`. */
export async function createClusterSetup(
  url: string,
  family: string,
  templateFile: string | undefined,
  env: NodeJS.ProcessEnv,
): Promise<ServeSetup> {
  const template = await loadTemplate(family, templateFile);
  const apiKeyEnv = env[CLUSTER_KEY_ENV] ? CLUSTER_KEY_ENV : undefined;
  const config = {
    clusters: { default: { url, region: "default", apiKeyEnv } },
    models: { [family]: buildSingleVersionModel({ family, template, clusters: ["default"] }) },
  };
  const [issue] = findConfigIssues(config);
  if (issue)
    throw new CommandError(`${issue.path.includes("template") ? "--template" : "--cluster"}: ${issue.message}`);
  const authDescription = apiKeyEnv
    ? `with the key in ${CLUSTER_KEY_ENV}`
    : `with no key (set ${CLUSTER_KEY_ENV} to send one)`;
  return addTrialTenant(config, `Requests go to ${new URL(url).origin}, ${authDescription}.`);
}

async function loadTemplate(family: string, file: string | undefined): Promise<TemplateSource | undefined> {
  if (file) {
    return readTemplateFile(file).catch((error: Error) => {
      throw new CommandError(`--template: cannot use ${file}: ${error.message}`);
    });
  }
  if (!FAMILIES.get(family)?.template) return undefined;
  throw new CommandError(
    `${family} needs --template FILE: its checkpoint's chat_template.jinja or tokenizer_config.json.`,
  );
}

function buildSingleVersionModel(version: ModelInput["versions"][string]): ModelInput {
  return { stable: "default", versions: { default: version } };
}

function addTrialTenant(config: ConfigInput, description: string): ServeSetup {
  const { key, hash } = createKey();
  return {
    config: { ...config, tenants: { trial: { keyHashes: [hash] } } },
    quickstart: { description, key, models: Object.keys(config.models) },
  };
}
