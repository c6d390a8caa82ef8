// Interactive prompts of `init`. Without a TTY, each throws an error that names the equivalent flag.
import input from "@inquirer/input";
import select from "@inquirer/select";
import { FAMILIES } from "../../families/registry.ts";
import { CommandError } from "../errors.ts";

/** Prompts use stderr, because stdout may be JSON piped to another program. */
const PROMPT_CONTEXT = { output: process.stderr };

export async function promptForClusters(): Promise<string[]> {
  if (!process.stdin.isTTY) throw new CommandError("Pass each SGLang server as --cluster URL or --cluster REGION=URL.");
  const clusters: string[] = [];
  for (;;) {
    const required = clusters.length === 0;
    const message = required ? "SGLang server URL:" : "Another server URL (Enter to finish):";
    const url = (await input({ message, required }, PROMPT_CONTEXT).catch(throwCancelled)).trim();
    if (url === "") return clusters;
    const region = await input({ message: "Region:", default: "default" }, PROMPT_CONTEXT).catch(throwCancelled);
    clusters.push(`${region}=${url}`);
  }
}

export async function promptForFamily(id: string, matchingFamilies: string[]): Promise<string> {
  const choices = matchingFamilies.length > 0 ? matchingFamilies : [...FAMILIES.keys()];
  const reason =
    matchingFamilies.length > 0
      ? `Cluster ${id} matches several families.`
      : `Cannot detect the family of cluster ${id}.`;
  if (!process.stdin.isTTY) throw new CommandError(`${reason} Choose one with --family: ${choices.join(", ")}.`);
  return select<string>({ message: `${reason} Select one:`, choices }, PROMPT_CONTEXT).catch(throwCancelled);
}

function throwCancelled(): never {
  throw new CommandError("Cancelled. Nothing was written.");
}
