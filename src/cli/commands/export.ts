import type { Command } from "commander";
import { addAdminCommand } from "../remote/command.ts";
import type { ExportOptions } from "../remote/export.ts";

export function registerExport(program: Command): void {
  addAdminCommand(program, "export <file>", "Save all stored state to a file", "sluice export backup.jsonl")
    .option("--force", "overwrite the file if it exists")
    .action(async (file: string, options: ExportOptions) =>
      (await import("../remote/export.ts")).runExport(file, options),
    );
}
