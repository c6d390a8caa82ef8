// Options and argument parsers shared by several commands. `--help` loads this module, so keep its imports light.
import { type Command, InvalidArgumentError, Option } from "commander";

export const DEFAULT_CONFIG_FILE = "sluice.yaml";
export const CLUSTER_KEY_ENV = "SLUICE_CLUSTER_KEY";

/** Rejects "", which an unset shell variable expands to. As `--host`, it would bind every interface. */
export function parseNonEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("Expected a non-empty value.");
  return text;
}

export function createConfigOption(description = "YAML file of clusters, models and tenants"): Option {
  return new Option("-c, --config <file>", description).argParser(parseNonEmpty);
}

export function formatExamples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Adds a command that reads its clusters from `--config`, or a single cluster from `--cluster`. */
export function addClusterCommand(program: Command, name: string): Command {
  const family = new Option("--family <name>", "model family of --cluster");
  const command = program
    .command(name)
    .addOption(createConfigOption().conflicts(["cluster", "family", "template"]))
    .option(
      "--cluster <url>",
      `URL of one SGLang server; set ${CLUSTER_KEY_ENV} if it requires an API key`,
      parseNonEmpty,
    )
    .addOption(family)
    .option(
      "--template <file>",
      "chat_template.jinja or tokenizer_config.json, if the family requires one",
      parseNonEmpty,
    );
  onCommandSelected(command, async () =>
    family.choices([...(await import("../families/registry.ts")).FAMILIES.keys()]),
  );
  return command;
}

/** Runs `prepare` before the flags of `command` are parsed, and only if `command` is the one invoked. */
export function onCommandSelected(command: Command, prepare: () => Promise<unknown>): void {
  command.parent?.hook("preSubcommand", async (_parent, selected) => {
    if (selected === command) await prepare();
  });
}

/** Also accepts digit separators: 1,000,000 and 1_000_000. */
export function parseNumber(text: string): number {
  if (!/^(\d+|\d{1,3}([,_]\d{3})+)(\.\d+)?$/.test(text)) throw new InvalidArgumentError("Expected a number.");
  return Number(text.replace(/[,_]/g, ""));
}

/** Parses a comma-separated list. A repeated flag appends to `previous`. */
export function parseList(text: string, previous: string[] = []): string[] {
  return [...previous, ...text.split(",").map((item) => parseNonEmpty(item.trim()))];
}

/** Adds a command that only groups subcommands. */
export function addCommandGroup(program: Command, name: string, description: string, ...examples: string[]): Command {
  return program
    .command(name)
    .description(description)
    .addHelpText("after", formatExamples(...examples));
}
