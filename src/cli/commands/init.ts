import { type Command, Option } from "commander";
import type { InitOptions } from "../init/init.ts";
import { CLUSTER_KEY_ENV, formatExamples, onCommandSelected, parseNonEmpty } from "../options.ts";

export function registerInit(program: Command): void {
  const family = new Option(
    "--family <name...>",
    "model family, if it cannot be detected: one for all clusters, or one per cluster",
  );
  const command = program
    .command("init")
    .summary("Probe clusters and create a project to serve or deploy")
    .description("Probe each cluster, and write a commented config, its secrets and a Worker that wrangler can deploy.")
    .argument("[directory]", "output directory", parseNonEmpty, ".")
    .option("--cluster <[region=]url...>", "SGLang server URLs; the first runs the stable version")
    .addOption(family)
    .option(
      "--template <file...>",
      "chat template, if the family requires one: one for all clusters, or one per cluster",
    )
    .option("--model <name>", "public name of the first cluster's model (default: its family)", parseNonEmpty)
    .option("--access", "authenticate to Cloudflare Access with CF_ACCESS_CLIENT_ID and CF_ACCESS_CLIENT_SECRET")
    .option("--force", "overwrite existing files")
    .option("--json", "print the report as JSON")
    .addHelpText(
      "after",
      `\nSet ${CLUSTER_KEY_ENV} to the clusters' API key, or ${CLUSTER_KEY_ENV}_EU_1 for cluster eu-1 only.`,
    )
    .addHelpText(
      "after",
      formatExamples(
        "sluice init --cluster http://localhost:30000",
        "sluice init gateway --cluster eu=https://gpu-eu.example.com --cluster us=https://gpu-us.example.com",
      ),
    )
    .action(async (directory: string, options: InitOptions) =>
      (await import("../init/init.ts")).runInit(directory, options),
    );
  onCommandSelected(command, async () =>
    family.choices([...(await import("../../families/registry.ts")).FAMILIES.keys()]),
  );
}
