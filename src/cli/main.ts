import { program } from "commander";
import { config as loadEnvFile } from "dotenv";
import { LaunchError } from "../self-host/launch-error.ts";
import { registerApply } from "./commands/apply.ts";
import { registerCheck } from "./commands/check.ts";
import { registerClusters } from "./commands/clusters.ts";
import { registerDoctor } from "./commands/doctor.ts";
import { registerExplain } from "./commands/explain.ts";
import { registerExport } from "./commands/export.ts";
import { registerImport } from "./commands/import.ts";
import { registerInit } from "./commands/init.ts";
import { registerKeys } from "./commands/keys.ts";
import { registerRollout } from "./commands/rollout.ts";
import { registerServe } from "./commands/serve.ts";
import { registerTenants } from "./commands/tenants.ts";
import { registerUsage } from "./commands/usage.ts";
import { CommandError } from "./errors.ts";
import { manifest } from "./manifest.ts";
import { formatExamples } from "./options.ts";
import { escapeMultilineText } from "./terminal/text.ts";

const COMMAND_GROUPS = {
  "Set up:": [registerInit, registerCheck, registerDoctor, registerServe, registerExplain],
  "Operate a gateway:": [
    registerApply,
    registerTenants,
    registerKeys,
    registerUsage,
    registerRollout,
    registerClusters,
    registerExport,
    registerImport,
  ],
};

/** Without this check, `rollout start MODEL --version 1017` would print the package version and exit with 0. */
function rejectVersionValue(): void {
  if (process.argv.some((argument, index) => argument === "--version" && /^[^-]/.test(process.argv[index + 1] ?? ""))) {
    program.error("--version prints Sluice's own version, and takes no value. See this command's --help.");
  }
}

loadEnvFile({ quiet: true });

program
  .name("sluice")
  .description("A public LLM API in front of SGLang clusters.")
  .on("option:version", rejectVersionValue)
  .version(manifest.version)
  .configureOutput({ outputError: (text, write) => write(escapeMultilineText(text)) })
  .addHelpText("after", formatExamples("sluice serve", "sluice keys create acme", "sluice rollout start --help"));

for (const [heading, commands] of Object.entries(COMMAND_GROUPS)) {
  program.commandsGroup(heading);
  for (const registerCommand of commands) registerCommand(program);
}
program.commandsGroup("Help:").helpCommand(true);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommandError || error instanceof LaunchError)) throw error;
  program.error(error.message);
}
