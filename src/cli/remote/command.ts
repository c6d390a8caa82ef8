import { type Command, Option } from "commander";
import { formatExamples } from "../options.ts";
import type { OutputOptions } from "../terminal/output.ts";
import { parseGatewayUrl } from "./gateway-url.ts";

export interface AdminOptions extends OutputOptions {
  url: string;
  yes?: boolean;
}

/** Adds a command that calls a gateway's admin API. `usage` is the command's name and arguments. */
export function addAdminCommand(parent: Command, usage: string, description: string, ...examples: string[]): Command {
  const url = new Option("--url <url>", "gateway URL; set SLUICE_ADMIN_KEY to its admin key")
    .env("SLUICE_URL")
    .default("http://127.0.0.1:8787")
    .argParser(parseGatewayUrl);
  const json = new Option("--json", "print the result as JSON");
  return parent
    .command(usage)
    .description(description)
    .addOption(url.helpGroup("Common options:"))
    .addOption(json.helpGroup("Common options:"))
    .addHelpText("after", formatExamples(...examples));
}

export function createYesOption(): Option {
  return new Option("-y, --yes", "skip confirmation; required without a terminal");
}
