import type { Command } from "commander";
import { pluralize } from "../../core/format.ts";
import { CommandError } from "../errors.ts";
import { createConfigOption, DEFAULT_CONFIG_FILE, formatExamples } from "../options.ts";
import { type OutputOptions, printNotice, printResult } from "../terminal/output.ts";
import { colors, formatJson } from "../terminal/text.ts";

interface CheckOptions extends OutputOptions {
  config: string;
}

export function registerCheck(program: Command): void {
  program
    .command("check")
    .description("Validate a config file offline")
    .addOption(createConfigOption().default(DEFAULT_CONFIG_FILE))
    .option("--json", "print the result as JSON")
    .addHelpText("after", formatExamples("sluice check", "sluice check --config staging.yaml --json"))
    .action(runCheck);
}

async function runCheck(options: CheckOptions): Promise<void> {
  const [{ readConfigFile }, { listSecretReferences }] = await Promise.all([
    import("../config/config-file.ts"),
    import("../../config/check.ts"),
  ]);
  const file = options.config;
  const config = await readConfigFile(file).catch((error: unknown) => {
    if (options.json && error instanceof CommandError) {
      console.log(formatJson({ ok: false, file, problems: error.message.split("\n") }));
    }
    throw error;
  });
  const { clusters, models, tenants = {} } = config;
  const counts = {
    clusters: Object.keys(clusters).length,
    models: Object.keys(models).length,
    tenants: Object.keys(tenants).length,
  };
  const unsetSecrets = [...new Set([...listSecretReferences(config)].map(({ name }) => name))].filter(
    (name) => !process.env[name],
  );
  const summary = `${pluralize(counts.clusters, "cluster")}, ${pluralize(counts.models, "model")}, ${pluralize(counts.tenants, "tenant")}`;
  printResult(
    options,
    { ok: true, file, ...counts, unsetSecrets },
    ({ file }) => `${file} is ${colors.green("valid")}: ${summary}.`,
  );
  if (unsetSecrets.length > 0)
    printNotice(
      `The gateway requires these environment variables, which are not set here: ${unsetSecrets.join(", ")}.`,
    );
}
