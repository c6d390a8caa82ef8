import { type Command, Option } from "commander";
import type { DoctorOptions } from "../doctor/doctor.ts";
import { addClusterCommand, DEFAULT_CONFIG_FILE, formatExamples, onCommandSelected } from "../options.ts";

export function registerDoctor(program: Command): void {
  const transport = new Option("--transport <name>", "upstream API to use for --cluster (default: generate)");
  const command = addClusterCommand(program, "doctor")
    .summary("Probe each cluster and suggest fixes")
    .description(
      `Probe --cluster, or each cluster of the config (${DEFAULT_CONFIG_FILE}), with a few small generations.`,
    )
    .addOption(transport.conflicts("config"))
    .option("--json", "print the report as JSON")
    .addHelpText("after", "\nExit code: 1 if a check failed, else 2 if one was inconclusive, else 0.")
    .addHelpText(
      "after",
      formatExamples("sluice doctor", "sluice doctor --cluster http://localhost:30000 --family deepseek-v4"),
    )
    .action(async (options: DoctorOptions) => (await import("../doctor/doctor.ts")).runDoctor(options));
  onCommandSelected(command, async () =>
    transport.choices(Object.keys((await import("../../sglang/select-transport.ts")).TRANSPORTS)),
  );
}
