// Maps command-line flags to the fields of a tenant's policy.
import { type Command, InvalidArgumentError, Option } from "commander";
import { EFFORT_LEVELS } from "../../core/effort.ts";
import { parseList, parseNumber } from "../options.ts";

const NO_LIMIT = "none";

/** Returns each flag with the path of its field in the policy. */
function createPolicyFlags(): [Option, string[]][] {
  const createLimitOption = (flag: string, description: string): Option =>
    new Option(flag, `${description}, or ${NO_LIMIT}`).argParser((text) =>
      text === NO_LIMIT ? text : parseNumber(text),
    );
  const createListOption = (flag: string, description: string): Option =>
    new Option(flag, description).argParser(parseList);
  return [
    [createLimitOption("--rpm <count>", "requests per minute"), ["limits", "requestsPerMinute"]],
    [createLimitOption("--tpm <count>", "tokens per minute"), ["limits", "tokensPerMinute"]],
    [createLimitOption("--concurrency <count>", "concurrent requests"), ["limits", "concurrency"]],
    [createLimitOption("--monthly-usd <dollars>", "budget for each calendar month"), ["limits", "monthlyUsd"]],
    [createListOption("--models <a,b>", "allowed models"), ["models"]],
    [createListOption("--regions <a,b>", "allowed regions, in order of preference"), ["regions"]],
    [new Option("--max-effort <level>", "maximum reasoning effort").choices(EFFORT_LEVELS), ["maxEffort"]],
  ];
}

export interface PolicyOptions {
  policy?: object;
  unset?: string[];
  [flag: string]: unknown;
}

function parsePolicy(text: string): object {
  if (!text.trimStart().startsWith("{")) throw new InvalidArgumentError("Expected a JSON object.");
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}

export function addPolicyFlags(command: Command): Command {
  for (const [option] of createPolicyFlags()) command.addOption(option);
  return command.option("--policy <json>", "other tenant fields, named as in the config file", parsePolicy);
}

export function createUnsetOption(): Option {
  const names = createPolicyFlags().map(([option]) => option.name());
  return new Option("--unset <a,b>", `reset these to their defaults: ${names.join(", ")}`).argParser(
    (text, previous: string[] | undefined) => {
      const requested = parseList(text, previous);
      if (requested.some((name) => !names.includes(name)))
        throw new InvalidArgumentError(`Expected ${names.join(", ")}.`);
      return requested;
    },
  );
}

/** Builds a JSON Merge Patch. A flag overrides both --policy and --unset. */
export function buildPolicyPatch(options: PolicyOptions): object {
  let policy = options.policy ?? {};
  for (const [option, path] of createPolicyFlags()) {
    const value = options[option.attributeName()];
    // For a limit, null means unlimited, and "default" restores the default.
    const isLimit = path[0] === "limits";
    if (value !== undefined) policy = withValueAtPath(policy, path, isLimit && value === NO_LIMIT ? null : value);
    else if (options.unset?.includes(option.name())) policy = withValueAtPath(policy, path, isLimit ? "default" : null);
  }
  return policy;
}

function withValueAtPath(parent: object | undefined, [key = "", ...rest]: string[], value: unknown): object {
  const child = (parent as Record<string, object> | undefined)?.[key];
  return { ...parent, [key]: rest.length > 0 ? withValueAtPath(child, rest, value) : value };
}
