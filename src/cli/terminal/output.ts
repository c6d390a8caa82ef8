// Results go to stdout. Notices, prompts and progress go to stderr.
import { CommandError } from "../errors.ts";
import { escapeControlCharacters, escapeStringsDeep, formatJson } from "./text.ts";

export interface OutputOptions {
  json?: boolean;
}

/** Prints `value` as JSON, or else as text. `render` receives a copy with control characters escaped. */
export function printResult<Value>({ json }: OutputOptions, value: Value, render: (value: Value) => string): void {
  console.log(json ? formatJson(value) : render(escapeStringsDeep(value)));
}

export function printNotice(text: string): void {
  console.error(escapeControlCharacters(text));
}

/** Throws unless `--yes` was passed or the user confirms `question`. */
export async function requireConfirmation({ yes }: { yes?: boolean }, question: string): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new CommandError("Nothing was changed: confirmation requires a terminal. Pass --yes to skip it.");
  }
  const { default: promptConfirm } = await import("@inquirer/confirm");
  // The prompt rejects on Ctrl-C.
  const isConfirmed = await promptConfirm(
    { message: escapeControlCharacters(question), default: false },
    { output: process.stderr },
  ).catch(() => false);
  if (!isConfirmed) throw new CommandError("Nothing was changed.");
}
