import { type Command, InvalidArgumentError, Option } from "commander";
import { addClusterCommand, DEFAULT_CONFIG_FILE, formatExamples, parseNonEmpty } from "../options.ts";
import type { ServeOptions } from "../serve/serve.ts";

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("Expected 0 to 65535.");
  return Number(text);
}

export function registerServe(program: Command): void {
  addClusterCommand(program, "serve")
    .summary("Run the gateway on this machine")
    .description(
      `Run the gateway on workerd. With no flags it serves ${DEFAULT_CONFIG_FILE}, or a demo if there is none.`,
    )
    .addOption(
      new Option("--demo [scenario]", "use simulated clusters; with a scenario, run it and exit")
        .choices(["canary"])
        .conflicts(["config", "cluster", "family", "template"]),
    )
    .option("--host <address>", "address to listen on", parseNonEmpty, "127.0.0.1")
    .option("--port <number>", "port to listen on; 0 selects a free port", parsePort, 8787)
    .option(
      "--state <directory>",
      "state directory (default: .sluice with a config file, else temporary)",
      parseNonEmpty,
    )
    .addHelpText(
      "after",
      formatExamples("sluice serve", "sluice serve --cluster http://localhost:30000 --family deepseek-v4"),
    )
    .action(async (options: ServeOptions) => (await import("../serve/serve.ts")).runServe(options));
}
