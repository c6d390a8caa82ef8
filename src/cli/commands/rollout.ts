import { type Command, Option } from "commander";
import type { RolloutDetails, RolloutView } from "../../control/contract/responses.ts";
import { CommandError, EXIT_CODES } from "../errors.ts";
import { addCommandGroup, parseList, parseNumber } from "../options.ts";
import { AdminClient, encodePath } from "../remote/client.ts";
import { type AdminOptions, addAdminCommand } from "../remote/command.ts";
import { formatRolloutDetails, formatRolloutStatus, formatRolloutTable } from "../remote/rollout-view.ts";
import type { WatchOptions } from "../remote/watch.ts";
import { printResult } from "../terminal/output.ts";

interface StartOptions extends AdminOptions {
  steps?: number[];
  stepSeconds?: number;
  promote?: string;
  shadow?: number;
  watch?: boolean;
}

const START_EXAMPLE = "sluice rollout start deepseek-v4 1017 --steps 5,25,50 --watch";
const ROLLOUT_COMMANDS = {
  pause: "Keep a rollout at its traffic percentage; automatic rollback stays active",
  resume: "Resume a paused rollout",
  promote: "Send all traffic to the canary, regardless of the analysis",
  rollback: "End a rollout, or undo its promotion",
};

function parsePercent(text: string): number {
  return parseNumber(text.replace(/%$/, ""));
}

export function registerRollout(program: Command): void {
  const rollout = addCommandGroup(program, "rollout", "Start, watch and control canaries and shadows", START_EXAMPLE);
  rollout.alias("rollouts");
  addAdminCommand(rollout, "list", "List each model's latest rollout", "sluice rollout list").action(listRollouts);
  addAdminCommand(
    rollout,
    "status <model>",
    "Show a rollout's state and statistics",
    "sluice rollout status deepseek-v4",
  ).action(async (model: string, options: AdminOptions) =>
    printResult(
      options,
      await new AdminClient(options.url).get<RolloutDetails>(encodePath`/rollouts/${model}`),
      formatRolloutStatus,
    ),
  );
  addAdminCommand(rollout, "watch <model>", "Follow a rollout until it ends", "sluice rollout watch deepseek-v4")
    .option("--timeout <seconds>", "fail if the rollout has not ended within this time", parseNumber)
    .addHelpText("after", `\nExit code: 0 if it is promoted, ${EXIT_CODES.rolledBack} if it is rolled back, else 1.`)
    .action(runWatch);
  addAdminCommand(
    rollout,
    "start <model> [version]",
    "Start a canary; without a version, restart the last rollout",
    START_EXAMPLE,
  )
    .option("--steps <a,b>", "canary traffic percentage at each step (default: 5,25,50)", (text) =>
      parseList(text).map(parsePercent),
    )
    .option("--step-seconds <seconds>", "minimum duration of each step (default: 600)", parseNumber)
    .addOption(
      new Option("--promote <mode>", "promotion mode after the last step (default: auto)").choices(["auto", "manual"]),
    )
    .addOption(
      new Option("--shadow <percent>", "start a shadow instead, which mirrors this percentage of requests")
        .argParser(parsePercent)
        .conflicts(["steps", "stepSeconds", "promote"]),
    )
    .option("--watch", "follow the rollout after starting it, as `rollout watch` does")
    .action(startRollout);
  for (const [command, description] of Object.entries(ROLLOUT_COMMANDS)) {
    addAdminCommand(rollout, `${command} <model> [version]`, description, `sluice rollout ${command} deepseek-v4 1017`)
      .addHelpText("after", "\nIf [version] is not the rollout's version, the command fails and changes nothing.")
      .action(async (model: string, version: string | undefined, options: AdminOptions) => {
        const route = encodePath`/rollouts/${model}/${command}`;
        printResult(
          options,
          await new AdminClient(options.url).send<RolloutView>("POST", route, { version }),
          formatRolloutDetails,
        );
      });
  }
}

async function listRollouts(options: AdminOptions): Promise<void> {
  const { items } = await new AdminClient(options.url).get<{ items: RolloutView[] }>("/rollouts");
  printResult(options, items, (rollouts) =>
    rollouts.length === 0
      ? "There are no rollouts. Start one with `sluice rollout start`."
      : formatRolloutTable(rollouts),
  );
}

async function runWatch(model: string, options: WatchOptions): Promise<void> {
  await (await import("../remote/watch.ts")).watchRollout(model, options);
}

async function startRollout(model: string, version: string | undefined, options: StartOptions): Promise<void> {
  const body = buildPlan(version, options);
  const started = await new AdminClient(options.url).send<RolloutView>(
    "POST",
    encodePath`/rollouts/${model}/start`,
    body,
  );
  if (options.watch) await runWatch(model, options);
  else printResult(options, started, formatRolloutDetails);
}

function buildPlan(version: string | undefined, { steps, stepSeconds, promote, shadow }: StartOptions): object {
  if (version !== undefined) {
    return shadow === undefined
      ? { canary: { version, steps, stepSeconds, promote } }
      : { shadow: { version, percent: shadow } };
  }
  if ((steps ?? stepSeconds ?? promote ?? shadow) === undefined) return {};
  throw new CommandError(
    "--steps, --step-seconds, --promote and --shadow require a version: sluice rollout start MODEL VERSION.",
  );
}
