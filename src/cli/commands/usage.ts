import { type Command, Option } from "commander";
import { parseList, parseNonEmpty } from "../options.ts";
import { addAdminCommand } from "../remote/command.ts";
import type { UsageOptions } from "../remote/usage.ts";

export function registerUsage(program: Command): void {
  addAdminCommand(
    program,
    "usage",
    "Report requests, tokens and cost",
    "sluice usage",
    "sluice usage --tenant acme --by day,model --csv > acme.csv",
  )
    .option("--tenant <id>", "report only this tenant (default: all)", parseNonEmpty)
    .option("--from <day>", "the first UTC day, as YYYY-MM-DD (default: the 1st of the month)", parseNonEmpty)
    .option("--to <day>", "the last UTC day, inclusive (default: today)", parseNonEmpty)
    .option("--by <a,b>", "group by tenant, key, model, version or day (default: tenant)", parseList)
    .addOption(new Option("--csv", "print the rows as CSV").conflicts("json"))
    .action(async (options: UsageOptions) => (await import("../remote/usage.ts")).runUsage(options));
}
