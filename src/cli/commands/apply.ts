import type { Command } from "commander";
import { createConfigOption, DEFAULT_CONFIG_FILE } from "../options.ts";
import type { ApplyOptions } from "../remote/apply.ts";
import { addAdminCommand, createYesOption } from "../remote/command.ts";

export function registerApply(program: Command): void {
  addAdminCommand(
    program,
    "apply",
    "Diff a config file against the active config, and apply it",
    "sluice apply",
    "sluice apply --url https://api.example.com --yes",
  )
    .addOption(createConfigOption().default(DEFAULT_CONFIG_FILE))
    .option("--dry-run", "print the diff without applying it")
    .addOption(createYesOption())
    .action(async (options: ApplyOptions) => (await import("../remote/apply.ts")).runApply(options));
}
