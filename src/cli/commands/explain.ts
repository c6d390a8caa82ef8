import { type Command, InvalidArgumentError, Option } from "commander";
import { createConfigOption, parseNonEmpty } from "../options.ts";
import { addAdminCommand } from "../remote/command.ts";
import type { ExplainOptions } from "../remote/explain.ts";

function parseHeader(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^\s*([\w-]+)\s*:(.*)$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('Expected "Name: value".');
  return { ...previous, [name]: value.trim() };
}

export function registerExplain(program: Command): void {
  addAdminCommand(
    program,
    "explain",
    "Print a request's route, prompt and grammar, without sending it",
    'sluice explain --model deepseek-v4 "Hello!"',
    "sluice explain request.json --tenant acme",
    "sluice explain --config sluice.yaml --api messages < request.json",
  )
    .argument("[request]", "JSON request file; with --model, the text of the user message (default: stdin)")
    .option("-m, --model <name>", "build a single-message request for this model", parseNonEmpty)
    .addOption(
      new Option("--api <name>", "API format of the request")
        .choices(["chat", "responses", "messages", "completions"])
        .default("chat"),
    )
    .option("--tenant <id>", "apply this tenant's policy (default: an unrestricted tenant)", parseNonEmpty)
    .option("--model-version <name>", "use this version of the model", parseNonEmpty)
    .option("-H, --header <header>", 'request header, such as "x-session-id: 7"', parseHeader)
    .addOption(createConfigOption("use this config file offline instead of querying a gateway"))
    .action(async (input: string | undefined, options: ExplainOptions) =>
      (await import("../remote/explain.ts")).runExplain(input, options),
    );
}
