import type { Command } from "commander";
import { type AdminOptions, addAdminCommand, createYesOption } from "../remote/command.ts";

export function registerImport(program: Command): void {
  addAdminCommand(
    program,
    "import <file>",
    "Load an export into a gateway",
    "sluice import backup.jsonl --url https://api.example.com",
  )
    .addOption(createYesOption())
    .action(async (file: string, options: AdminOptions) =>
      (await import("../remote/import.ts")).runImport(file, options),
    );
}
